/* Ops with no inputs, which make constants. */
#include "base/parallel.h"
#include "ops/loops.h"

#include <tapegrad/create.h>

#include <math.h>

enum { BLOCK = 4096 }; /* random numbers drawn from one stream, whichever thread draws them */

typedef struct {
    tg_shape shape;
    double offset, scale; /* element = offset + scale * (its index, or a standard draw) */
    uint64_t seed;
} source_args;

typedef struct {
    tg_real *y;
    int64_t count;
    source_args args;
} source_job;

static tg_shape source_shape(tg_call *call) { return ((const source_args *)call->args)->shape; }

static tg_tensor create(tg_tape *tape, const tg_op *op, source_args args) {
    return tg_apply_source(tape, op, &args, sizeof args);
}

static uint64_t next_seed(tg_tape *tape) { return tg_tape_random(tape).state; }

static void full_forward(tg_call *call, tg_real *y) {
    const tg_real value = (tg_real)((const source_args *)call->args)->offset;
    if (call->out.size == 1)
        *y = value;
    else
        tg_copy(call, tg_view_of(y, call->out.shape), scalar_view(&value), false);
}

tg_tensor tg_full(tg_tape *tape, tg_shape shape, double value) {
    static const tg_op op = {
        .name = "full", .forward = full_forward, .shape = source_shape, .makes_infinity = true};
    return create(tape, &op, (source_args){.shape = shape, .offset = value});
}

tg_tensor tg_scalar(tg_tape *tape, double value) { return tg_full(tape, (tg_shape){0}, value); }
tg_tensor tg_zeros(tg_tape *tape, tg_shape shape) { return tg_full(tape, shape, 0); }
tg_tensor tg_ones(tg_tape *tape, tg_shape shape) { return tg_full(tape, shape, 1); }

static void fill_blocks(tg_call *call, tg_range_body body, const source_job *job) {
    if (job->y)
        tg_parallel_ranges(tg_threads_for(call->tape->threads, job->count), ceil_div(job->count, BLOCK), body,
                           job);
}

static void arange_blocks(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const source_job job = *(const source_job *)context;
    for (int64_t first = begin * BLOCK; first < end * BLOCK; first += BLOCK) {
        const int count = (int)min64(BLOCK, job.count - first);
        for (int i = 0; i < count; i++)
            job.y[first + i] = (tg_real)(job.args.offset + job.args.scale * ((double)first + i));
    }
}

static void arange_forward(tg_call *call, tg_real *y) {
    fill_blocks(call, arange_blocks, &(source_job){y, call->out.size, *(const source_args *)call->args});
}

tg_tensor tg_arange(tg_tape *tape, double start, double stop, double step) {
    static const tg_op op = {.name = "arange", .forward = arange_forward, .shape = source_shape};
    const double steps = (stop - start) / step;
    if (!(steps >= 0 && steps <= (double)TG_MAX_ELEMENTS && isfinite(step)))
        return tg_fail(tape, "arange: steps of %g do not lead from %g to %g, or are too many", step, start,
                       stop);
    return create(tape, &op,
                  (source_args){.shape = TG_SHAPE((int64_t)ceil(steps)), .offset = start, .scale = step});
}

static void uniform_blocks(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const source_job job = *(const source_job *)context;
    const tg_real high = (tg_real)(job.args.offset + job.args.scale);
    for (int64_t block = begin; block < end; block++) {
        tg_random random = tg_random_new(job.args.seed, block);
        for (int64_t i = block * BLOCK; i < min64(job.count, (block + 1) * BLOCK); i++) {
            const tg_real value = (tg_real)(job.args.offset + job.args.scale * tg_random_uniform(&random));
            job.y[i] = value < high ? value : (tg_real)job.args.offset; /* rounding can reach the open end */
        }
    }
}

static void uniform_forward(tg_call *call, tg_real *y) {
    fill_blocks(call, uniform_blocks, &(source_job){y, call->out.size, *(const source_args *)call->args});
}

tg_tensor tg_uniform(tg_tape *tape, tg_shape shape, double low, double high) {
    static const tg_op op = {.name = "uniform", .forward = uniform_forward, .shape = source_shape};
    if (!(low <= high && isfinite(high - low) && isfinite((tg_real)low) && isfinite((tg_real)high)))
        return tg_fail(tape, "uniform: [%g, %g) is not a finite range", low, high);
    return create(tape, &op, (source_args){shape, low, high - low, next_seed(tape)});
}

/* Box-Muller: uniform a and b give two normal numbers, sqrt(-2 ln(1 - a)) cos(2 pi (b + c)) for c = 0 and
 * -1/4. */
static void normal_forward(tg_call *call, tg_real *y) {
    static const tg_real turns[] = {0, -0.25F};
    const source_args *args = call->args;
    const int64_t pairs = ceil_div(call->out.size, 2);
    tg_real *uniform = scratch_values(call, 2 * pairs);
    tg_real *standard = scratch_values(call, 2 * pairs);
    if (!standard) return;
    fill_blocks(call, uniform_blocks, &(source_job){uniform, 2 * pairs, {.scale = 1, .seed = args->seed}});
    tg_map(call, formulas(call)->gaussian.value,
           &(tg_mapping){.out = tg_view_of(standard, TG_SHAPE(2, pairs)),
                         .a = tg_view_of(uniform, TG_SHAPE(pairs)),
                         .b = tg_view_of(uniform + pairs, TG_SHAPE(pairs)),
                         .c = tg_view_of(turns, TG_SHAPE(2, 1))});
    tg_map(call, formulas(call)->affine.value,
           &(tg_mapping){.out = tg_view_of(y, args->shape),
                         .a = tg_view_of(standard, args->shape),
                         .b = scalar_view(&(tg_real){(tg_real)args->scale}),
                         .c = scalar_view(&(tg_real){(tg_real)args->offset})});
}

tg_tensor tg_normal(tg_tape *tape, tg_shape shape, double mean, double deviation) {
    static const tg_op op = {.name = "normal", .forward = normal_forward, .shape = source_shape};
    if (!(isfinite(mean) && isfinite(deviation) && deviation >= 0))
        return tg_fail(tape, "normal: mean %g and deviation %g must be finite, and the deviation at least 0",
                       mean, deviation);
    return create(tape, &op, (source_args){shape, mean, deviation, next_seed(tape)});
}
