/* Exercise 7: y = z * gain + bias, where z = (x - mean) / sqrt(variance + 1e-5) along each row.
 * x is [rows, columns]; gain and bias are [columns]. */
#include "exercise.h"

static tg_shape shape(tg_call *call) { return call->in[0]->shape; }

static void forward(tg_call *call, tg_real *y) {
    const tg_real *x = call->in[0]->data, *gain = call->in[1]->data, *bias = call->in[2]->data;
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    tg_real *z = call->saved = tg_tape_allocate(call->tape, rows * columns + rows, sizeof *z);
    if (!z) return;
    tg_real *deviation = z + rows * columns;
    for (int64_t i = 0; i < rows; i++) {
        const int64_t row = i * columns;
        tg_real mean = 0, variance = 0;
        for (int64_t j = 0; j < columns; j++) mean += x[row + j] / (tg_real)columns;
        for (int64_t j = 0; j < columns; j++) variance += pow(x[row + j] - mean, 2) / (tg_real)columns;
        deviation[i] = sqrt(variance + 1e-5);
        for (int64_t j = 0; j < columns; j++) {
            z[row + j] = (x[row + j] - mean) / deviation[i];
            y[row + j] = z[row + j] * gain[j] + bias[j];
        }
    }
}

/* call->saved holds z, [rows, columns], and after it each row's deviation. An element of x reaches z in three
 * ways: directly, through the mean, and through the variance. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "layer_norm", .forward = forward, .backward = backward, .shape = shape},
    .input_count = 3,
    .shapes = {{2, {3, 5}}, {1, {5}}, {1, {5}}},
};
