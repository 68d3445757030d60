#include "kernels/activation.h"
#include "base/parallel.h"
#include "kernels/vector/exp.h"
#include "kernels/vector/random.h"

/* gelu(x) = x s, where s = sigmoid(z) and z = 2 sqrt(2/pi) (x + 0.044715 x^3);
 * gelu'(x) = s + x s (1 - s) dz/dx. */
INLINE void gelu_vector(const tg_activation_job *job, int64_t i, int n) {
    const tg_real linear = (tg_real)(M_2_SQRTPI * M_SQRT2);
    const tg_real cubic = (tg_real)(M_2_SQRTPI * M_SQRT2 * 0.044715);
    /* Past this, s is exactly 0 or 1. Bounding x keeps x^3 finite. */
    const tg_real saturation = 30;
    const vec x = vec_max(splat(-saturation), load(job->x + i, n));
    const vec bounded = vec_min(splat(saturation), x);
    const vec square = bounded * bounded;
    const vec minus_z = bounded * (square * -cubic - linear);
    const vec s = 1 / (1 + exp_no_overflow(vec_min(splat((tg_real)((EXPONENT_BIAS + 1) * M_LN2)), minus_z)));
    store(job->y + i, x * s, n);
    if (job->slope) store(job->slope + i, (s - s * s) * (bounded * (square * (3 * cubic) + linear)) + s, n);
}

static void gelu_range(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const tg_activation_job job = *(const tg_activation_job *)context;
    FOR_VECTORS(i, n, begin, end, gelu_vector(&job, i, n));
}

static void times_slope_range(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const tg_activation_job job = *(const tg_activation_job *)context;
    FOR_VECTORS(i, n, begin, end,
                deposit(job.y + i, load(job.x + i, n) * load(job.slope + i, n), n, job.accumulate));
}

static void dropout_range(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const tg_activation_job job = *(const tg_activation_job *)context;
    const tg_real threshold = (tg_real)round(job.rate * 0x1p24);
    const vec boost = splat(job.rate < 1 ? (tg_real)(1 / (1 - job.rate)) : 0);
    FOR_VECTORS(i, n, begin, end, {
        const vec factor = choose(random_integers(job.key, i) < threshold, splat(0), boost);
        deposit(job.y + i, load(job.x + i, n) * factor, n, job.accumulate);
    });
}

static void run(int threads, const tg_activation_job *job, tg_range_body body) {
    tg_parallel_ranges(tg_threads_for(threads, job->count), job->count, body, job);
}

static void gelu(int threads, const tg_activation_job *job) { run(threads, job, gelu_range); }
static void times_slope(int threads, const tg_activation_job *job) { run(threads, job, times_slope_range); }
static void dropout(int threads, const tg_activation_job *job) { run(threads, job, dropout_range); }

KERNEL_TABLE(activation) = {gelu, times_slope, dropout};
