/* Exercise 5: y = e^x / sum(e^x) along each row of x [rows, columns]. exercise.h has softmax_row. */
#include "exercise.h"

static void forward(tg_call *call, tg_real *y) {
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    for (int64_t i = 0; i < rows; i++) softmax_row(call->in[0]->data + i * columns, y + i * columns, columns);
}

/* Every y of a row depends on every x of that row. You need only y, which is call->out.data, and dy. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "softmax", .forward = forward, .backward = backward},
    .input_count = 1,
    .shapes = {{2, {3, 5}}},
};
