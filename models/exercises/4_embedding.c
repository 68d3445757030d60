/* Exercise 4: ids [count] pick rows of table [rows, width], which gives y [count, width]. */
#include "exercise.h"

static tg_shape shape(tg_call *call) {
    const tg_ids *ids = call->args;
    return TG_SHAPE(ids->shape.dims[0], call->in[0]->shape.dims[1]);
}

static void forward(tg_call *call, tg_real *y) {
    const tg_real *table = call->in[0]->data;
    const tg_ids *ids = call->args;
    const int64_t count = call->out.shape.dims[0], width = call->out.shape.dims[1];
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < width; j++) y[i * width + j] = table[ids->data[i] * width + j];
}

/* A row may be picked twice, or never. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "embedding", .forward = forward, .backward = backward, .shape = shape},
    .input_count = 1,
    .shapes = {{2, {4, 3}}},
    .ids = {(const int32_t[]){2, 0, 2, 3, 2}, {1, {5}}},
};
