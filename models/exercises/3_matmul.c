/* Exercise 3: a [m, k] times b [k, n] gives y [m, n]. */
#include "exercise.h"

static tg_shape shape(tg_call *call) {
    return TG_SHAPE(call->in[0]->shape.dims[0], call->in[1]->shape.dims[1]);
}

static void forward(tg_call *call, tg_real *y) {
    const tg_real *a = call->in[0]->data, *b = call->in[1]->data;
    const int64_t m = call->out.shape.dims[0], n = call->out.shape.dims[1], k = call->in[0]->shape.dims[1];
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++) {
            y[i * n + j] = 0;
            for (int64_t p = 0; p < k; p++) y[i * n + j] += a[i * k + p] * b[p * n + j];
        }
}

/* Each product in forward's inner loop is exercise 1 again. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "matmul", .forward = forward, .backward = backward, .shape = shape},
    .input_count = 2,
    .shapes = {{2, {2, 3}}, {2, {3, 4}}},
};
