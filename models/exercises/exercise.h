/* An exercise is an op whose backward is left to you, and the shapes that it is checked on. Run one with
 * `tools/exercise 1`. docs/exercises.md has the derivations, and solutions/ the answers. */
#ifndef TAPEGRAD_EXERCISE_H
#define TAPEGRAD_EXERCISE_H

#include <tapegrad/gradcheck.h>
#include <tapegrad/op.h>

#include <math.h>

typedef struct exercise {
    tg_op op;
    int input_count;
    tg_shape shapes[3];
    tg_ids ids; /* for an op that takes ids; it finds them in call->args */
} exercise;

/* Each exercise defines this. */
extern const exercise EXERCISE;

/* Its file in solutions/ defines this backward function, which --solution checks in place of yours. */
void solution(tg_call *call, const tg_real *dy);

/* y = e^x / sum(e^x). Subtracting the greatest x changes nothing, and keeps e^x from overflowing. y may be x.
 */
static inline void softmax_row(const tg_real *x, tg_real *y, int64_t count) {
    tg_real greatest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < count; j++) greatest = fmax(greatest, x[j]);
    for (int64_t j = 0; j < count; j++) sum += y[j] = exp(x[j] - greatest);
    for (int64_t j = 0; j < count; j++) y[j] /= sum;
}

static inline tg_real dot_product(const tg_real *a, const tg_real *b, int64_t count) {
    tg_real sum = 0;
    for (int64_t j = 0; j < count; j++) sum += a[j] * b[j];
    return sum;
}

#endif
