/* Exercise 8: one head of causal attention, y = softmax(q k^T / sqrt(size)) v, in which query i sees keys 0
 * to i. q, k, v and y are [length, size]. */
#include "exercise.h"

static void forward(tg_call *call, tg_real *y) {
    const tg_real *q = call->in[0]->data, *k = call->in[1]->data, *v = call->in[2]->data;
    const int64_t length = call->out.shape.dims[0], size = call->out.shape.dims[1];
    tg_real *weights = call->saved = tg_tape_allocate(call->tape, length * length, sizeof *weights);
    if (!weights) return;
    for (int64_t i = 0; i < length; i++) {
        tg_real *p = weights + i * length;
        for (int64_t j = 0; j < length; j++)
            p[j] = j <= i ? dot_product(q + i * size, k + j * size, size) / sqrt((double)size) : -INFINITY;
        softmax_row(p, p, length);
        for (int64_t c = 0; c < size; c++) {
            y[i * size + c] = 0;
            for (int64_t j = 0; j <= i; j++) y[i * size + c] += p[j] * v[j * size + c];
        }
    }
}

/* call->saved holds the weights p, [length, length]. Walk forward's steps in reverse: a matmul, a softmax,
 * and another matmul. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "attention", .forward = forward, .backward = backward},
    .input_count = 3,
    .shapes = {{2, {5, 3}}, {2, {5, 3}}, {2, {5, 3}}},
};
