/* Softmax and its logarithm along any axis. Subtracting a line's maximum m changes neither, and keeps the
 * exponentials from overflowing. */
#include "ops/loops.h"

#include <tapegrad/reduce.h>

static int axis_of(tg_call *call) { return tg_axis(call, *(const int *)call->args, call->in[0]->shape.rank); }

static tg_shape softmax_shape(tg_call *call) {
    (void)axis_of(call);
    return call->in[0]->shape;
}

static tg_view whole(const tg_call *call, const tg_real *data) { return tg_view_of(data, call->out.shape); }

/* Reduces each line, keeping the axis so that the results broadcast back along it. */
static tg_view per_line(tg_call *call, tg_reduce_pass pass, const tg_real *values) {
    const int axis = axis_of(call);
    tg_shape shape = call->out.shape;
    const tg_lines lines = tg_lines_of(shape, axis, axis + 1);
    shape.dims[axis] = 1;
    const tg_view results = tg_view_of(scratch_values(call, lines.outer * lines.inner), shape);
    tg_reduce(call, pass, results.data, values, lines);
    return results;
}

/* Writes e^(x - m) to y, and returns m. */
static tg_view exponentiate(tg_call *call, tg_real *y) {
    const tg_view max = per_line(call, reductions(call)->max, call->in[0]->data);
    tg_map(call, formulas(call)->shifted_exp.value,
           &(tg_mapping){.out = whole(call, y), .a = input_view(call, 0), .b = max});
    return max;
}

/* Runs a gradient formula that reads y, dy and, as a, the sum of each line of `terms`. */
static void backward_with_sums(tg_call *call, tg_tile_kernel formula, const tg_real *dy,
                               const tg_real *terms) {
    const tg_view sums = per_line(call, reductions(call)->sum, terms);
    const tg_grad_slot dx = tg_input_grad_slot(call, 0);
    tg_map(call, formula,
           &(tg_mapping){.out = whole(call, dx.data),
                         .a = sums,
                         .y = whole(call, call->out.data),
                         .dy = whole(call, dy),
                         .accumulate = dx.accumulate});
}

/* y = e^(x - m) / sum(e^(x - m)), and dx = y (dy - sum(y dy)). */
static void softmax_forward(tg_call *call, tg_real *y) {
    exponentiate(call, y);
    const tg_view sums = per_line(call, reductions(call)->sum, y);
    tg_map(call, formulas(call)->div.value,
           &(tg_mapping){.out = whole(call, y), .a = whole(call, y), .b = sums});
}

static void softmax_backward(tg_call *call, const tg_real *dy) {
    const tg_view products = whole(call, scratch_values(call, call->out.size));
    tg_map(call, formulas(call)->mul.value,
           &(tg_mapping){.out = products, .a = whole(call, call->out.data), .b = whole(call, dy)});
    backward_with_sums(call, formulas(call)->softmax_grad.value, dy, products.data);
}

tg_tensor tg_softmax(tg_tensor x, int axis) {
    static const tg_op op = {
        .name = "softmax", .forward = softmax_forward, .backward = softmax_backward, .shape = softmax_shape};
    return tg_apply(&op, &x, 1, &axis, sizeof axis);
}

/* y = x - m - ln sum(e^(x - m)), and dx = dy - e^y sum(dy). */
static void log_softmax_forward(tg_call *call, tg_real *y) {
    const tg_view max = exponentiate(call, y);
    const tg_view sums = per_line(call, reductions(call)->sum, y);
    tg_map(call, formulas(call)->log.value, &(tg_mapping){.out = sums, .a = sums});
    tg_map(call, formulas(call)->log_softmax.value,
           &(tg_mapping){.out = whole(call, y), .a = input_view(call, 0), .b = max, .c = sums});
}

static void log_softmax_backward(tg_call *call, const tg_real *dy) {
    backward_with_sums(call, formulas(call)->log_softmax_grad.value, dy, dy);
}

tg_tensor tg_log_softmax(tg_tensor x, int axis) {
    static const tg_op op = {.name = "log_softmax",
                             .forward = log_softmax_forward,
                             .backward = log_softmax_backward,
                             .shape = softmax_shape};
    return tg_apply(&op, &x, 1, &axis, sizeof axis);
}
