/* Exercise 1: y = a * b, element by element. Check it with `tools/exercise 1`. */
#include "exercise.h"

static void forward(tg_call *call, tg_real *y) {
    const tg_real *a = call->in[0]->data, *b = call->in[1]->data;
    for (int64_t i = 0; i < call->out.size; i++) y[i] = a[i] * b[i];
}

/* dy[i] is dloss/dy[i]. Add dloss/da to the array tg_input_grad(call, 0), and dloss/db to
 * tg_input_grad(call, 1). Each is shaped like its input, or NULL if that input needs no gradient. */
static void backward(tg_call *call, const tg_real *dy) {
    /* Your code replaces these two lines. */
    (void)call;
    (void)dy;
}

const exercise EXERCISE = {
    .op = {.name = "multiply", .forward = forward, .backward = backward},
    .input_count = 2,
    .shapes = {{2, {2, 3}}, {2, {2, 3}}},
};
