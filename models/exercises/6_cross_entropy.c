/* Exercise 6: the mean of -log p[target] over the rows of logits [rows, classes], where p is their softmax.
 */
#include "exercise.h"

static tg_shape shape(tg_call *call) {
    (void)call;
    return TG_SCALAR_SHAPE;
}

static void forward(tg_call *call, tg_real *y) {
    const tg_ids *targets = call->args;
    const int64_t rows = call->in[0]->shape.dims[0], classes = call->in[0]->shape.dims[1];
    tg_real *p = call->saved = tg_tape_allocate(call->tape, rows * classes, sizeof *p);
    if (!p) return;
    y[0] = 0;
    for (int64_t i = 0; i < rows; i++) {
        softmax_row(call->in[0]->data + i * classes, p + i * classes, classes);
        y[0] -= log(p[i * classes + targets->data[i]]) / (tg_real)rows;
    }
}

/* call->saved holds p, [rows, classes]. dy has one element, and it is not always 1. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "cross_entropy", .forward = forward, .backward = backward, .shape = shape},
    .input_count = 1,
    .shapes = {{2, {3, 5}}},
    .ids = {(const int32_t[]){4, 0, 1}, {1, {3}}},
};
