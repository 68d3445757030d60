/* Exercise 2: x [rows, columns] + bias [columns], with the bias added to every row. */
#include "exercise.h"

static tg_shape shape(tg_call *call) { return call->in[0]->shape; }

static void forward(tg_call *call, tg_real *y) {
    const tg_real *x = call->in[0]->data, *bias = call->in[1]->data;
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) y[i * columns + j] = x[i * columns + j] + bias[j];
}

/* How many elements of y does bias[j] reach? */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "broadcast_add", .forward = forward, .backward = backward, .shape = shape},
    .input_count = 2,
    .shapes = {{2, {3, 4}}, {1, {4}}},
};
