/* matmul and linear. For y = a b:  da = dy b^T  and  db = a^T dy. */
#include "kernels/matmul.h"
#include "autograd/tape.h"
#include "base/parallel.h"
#include "kernels/rows.h"

#include <tapegrad/nn_ops.h>

#include <inttypes.h>

/* A stack of matrices, as a product sees it. */
typedef struct {
    tg_matrix first;
    int64_t rows, columns;
    tg_shape batch; /* the leading axes */
} stack;

typedef struct {
    bool transpose[2];
} matmul_args;

static stack transposed_stack(stack x) { return (stack){transposed(x.first), x.columns, x.rows, x.batch}; }

static stack dense_stack(const tg_real *data, int64_t rows, int64_t columns, tg_shape batch) {
    return (stack){row_major(data, columns), rows, columns, batch};
}

/* y = a b for every matrix of the broadcast batch. Where y's own batch is broadcast, the products add up. */
typedef struct {
    const tg_kernels *kernels;
    stack a, b;
    tg_product product; /* its c is the first matrix of y */
    tg_shape batch, y_batch;
    tg_real *scratch;
    int threads_each;
} stack_product;

/* Which matrix of a stack with leading axes `own` serves item `index` of the batch. */
static int64_t matrix_index(tg_shape own, tg_shape batch, int64_t index) {
    int64_t result = 0;
    int64_t stride = 1;
    for (int back = 1; back <= own.rank; back++) {
        const int64_t size = own.dims[own.rank - back];
        if (size > 1) result += index % size * stride;
        index /= batch.dims[batch.rank - back];
        stride *= size;
    }
    return result;
}

static void multiply_items(const void *context, int64_t begin, int64_t end, int thread) {
    const stack_product *job = context;
    int64_t written = begin - 1; /* a broadcast y meets its matrices in rising order, then meets them again */
    for (int64_t i = begin; i < end; i++) {
        tg_product p = job->product;
        const int64_t target = matrix_index(job->y_batch, job->batch, i);
        p.a.data += matrix_index(job->a.batch, job->batch, i) * p.m * p.k;
        p.b.data += matrix_index(job->b.batch, job->batch, i) * p.k * p.n;
        p.c += target * p.m * p.n;
        p.accumulate |= target <= written;
        written = max64(written, target);
        job->kernels->matmul->multiply(job->threads_each, &p,
                                       job->scratch + (int64_t)thread * TG_MATMUL_SCRATCH);
    }
}

static void multiply_stacks(tg_call *call, stack a, stack b, const tg_real *bias, tg_grad_slot y,
                            tg_shape y_batch) {
    stack_product job = {.kernels = call->tape->kernels, .a = a, .b = b, .y_batch = y_batch};
    job.product =
        (tg_product){a.rows, b.columns, a.columns, a.first, b.first, bias, y.data, b.columns, y.accumulate};
    tg_shape_broadcast(a.batch, b.batch, &job.batch);
    const int64_t count = tg_shape_size(job.batch);

    /* A product with few rows is bound by reading b, so it counts as if it had more. */
    const double work = (double)max64(a.rows, 8) * (double)b.columns * (double)a.columns;
    const int threads = tg_threads_for_products(call->tape->threads, work * (double)count);
    const bool share_items =
        count == tg_shape_size(y_batch) && (count % threads == 0 || count > 4 * (int64_t)threads);
    job.threads_each = share_items ? 1 : tg_threads_for_products(threads, work);
    job.scratch = tg_scratch(call, threads, TG_MATMUL_SCRATCH * sizeof(tg_real));
    if (job.scratch) tg_parallel_ranges(share_items ? threads : 1, count, multiply_items, &job);
}

/* Input `index` as a stack. A vector is a row on the left and a column on the right. */
static stack input_stack(const tg_call *call, int index) {
    const tg_operand *x = call->in[index];
    if (x->shape.rank == 1)
        return dense_stack(x->data, index == 0 ? 1 : x->size, index == 0 ? x->size : 1, TG_SCALAR_SHAPE);
    const stack stored = dense_stack(x->data, tg_shape_dim(x->shape, -2), tg_shape_dim(x->shape, -1),
                                     tg_shape_from(x->shape.dims, x->shape.rank - 2));
    return ((const matmul_args *)call->args)->transpose[index] ? transposed_stack(stored) : stored;
}

static bool is_transposed(const tg_call *call, int index) {
    return ((const matmul_args *)call->args)->transpose[index] && call->in[index]->shape.rank > 1;
}

/* Both inputs, and the batch of their product. A stack times one matrix is one taller product. */
static tg_shape input_stacks(const tg_call *call, stack *a, stack *b) {
    *a = input_stack(call, 0);
    *b = input_stack(call, 1);
    if (b->batch.rank == 0 && !is_transposed(call, 0))
        *a = dense_stack(a->first.data, a->rows * tg_shape_size(a->batch), a->columns, b->batch);
    tg_shape batch;
    tg_shape_broadcast(a->batch, b->batch, &batch);
    return batch;
}

static tg_shape matmul_shape(tg_call *call) {
    if (call->in[0]->shape.rank == 0 || call->in[1]->shape.rank == 0)
        return tg_reject(call, "a scalar is not a matrix");
    const stack a = input_stack(call, 0);
    const stack b = input_stack(call, 1);
    if (a.columns != b.rows)
        return tg_reject(call, "inner sizes %" PRId64 " and %" PRId64 " differ", a.columns, b.rows);
    tg_shape shape;
    if (!tg_shape_broadcast(a.batch, b.batch, &shape))
        return tg_reject(call, "the leading axes do not broadcast");
    if (call->in[0]->shape.rank > 1) shape.dims[shape.rank++] = a.rows;
    if (call->in[1]->shape.rank > 1) shape.dims[shape.rank++] = b.columns;
    return shape;
}

static void matmul_forward(tg_call *call, tg_real *y) {
    stack a;
    stack b;
    const tg_shape batch = input_stacks(call, &a, &b);
    const tg_real *bias = call->input_count > 2 ? call->in[2]->data : NULL;
    multiply_stacks(call, a, b, bias, (tg_grad_slot){y, false}, batch);
}

/* The gradient of input `index`, which is left times right. A transposed input gets the transpose of that. */
static void product_gradient(tg_call *call, int index, stack left, stack right, tg_shape own_batch) {
    const tg_grad_slot slot = tg_input_grad_slot(call, index);
    if (!slot.data) return;
    if (is_transposed(call, index))
        multiply_stacks(call, transposed_stack(right), transposed_stack(left), NULL, slot, own_batch);
    else
        multiply_stacks(call, left, right, NULL, slot, own_batch);
}

static void matmul_backward(tg_call *call, const tg_real *dy) {
    if (call->out.size == 0) return;
    stack a;
    stack b;
    const tg_shape batch = input_stacks(call, &a, &b);
    const stack upstream = dense_stack(dy, a.rows, b.columns, batch);
    product_gradient(call, 1, transposed_stack(a), upstream, b.batch);

    const tg_grad_slot d_bias = call->input_count > 2 ? tg_input_grad_slot(call, 2) : (tg_grad_slot){0};
    const tg_rows_job rows = {.count = a.rows,
                              .width = b.columns,
                              .x = dy,
                              .x_row = b.columns,
                              .y = d_bias.data,
                              .accumulate = d_bias.accumulate};
    if (d_bias.data) call->tape->kernels->rows->sum(call->tape->threads, &rows);

    /* Last, so that it is still in cache for the op before this one. */
    product_gradient(call, 0, upstream, transposed_stack(b), a.batch);
}

tg_tensor tg_matmul_transposed(tg_tensor a, bool transpose_a, tg_tensor b, bool transpose_b) {
    static const tg_op op = {"matmul", matmul_forward, matmul_backward, matmul_shape, false};
    return tg_apply(&op, (tg_tensor[]){a, b}, 2, &(matmul_args){{transpose_a, transpose_b}},
                    sizeof(matmul_args));
}

tg_tensor tg_matmul(tg_tensor a, tg_tensor b) { return tg_matmul_transposed(a, false, b, false); }

/* linear is matmul with one matrix on the right, and an optional third input. */
static tg_shape linear_shape(tg_call *call) {
    const tg_shape weight = call->in[1]->shape;
    if (weight.rank != 2) return tg_reject(call, "the weight must be [in, out]");
    if (call->input_count > 2 && !tg_shape_equal(call->in[2]->shape, TG_SHAPE(weight.dims[1])))
        return tg_reject(call, "the bias must be [%" PRId64 "]", weight.dims[1]);
    return matmul_shape(call);
}

tg_tensor tg_linear(tg_tensor x, tg_tensor weight, tg_tensor bias) {
    static const tg_op op = {"linear", matmul_forward, matmul_backward, linear_shape, false};
    return tg_apply(&op, (tg_tensor[]){x, weight, bias}, bias.tape ? 3 : 2, &(matmul_args){0},
                    sizeof(matmul_args));
}
