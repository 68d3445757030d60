/* Muon (Jordan et al., 2024): move each hidden matrix along its momentum, with all the singular values of
 * that momentum brought near 1, so that rare directions are learned as fast as common ones. */
#include "base/parallel.h"
#include "kernels/matmul.h"
#include "train/optimizer.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const tg_optimizer *optimizer;
    double lr, clip;
    int threads_each; /* threads take whole matrices, or all work on one matrix at a time */
} muon_step;

/* Matmul's scratch, then two arrays the size of the matrix and two the size of its smaller Gram matrix. */
static int64_t scratch_size(const tg_param *param) {
    const int64_t side = min64(param->shape.dims[0], param->shape.dims[1]);
    return 2 * round_up(param->size, 16) + 2 * round_up(side * side, 16);
}

static int by_falling_size(const void *a, const void *b) {
    const int64_t size_a = (*(tg_trained *const *)a)->param->size;
    const int64_t size_b = (*(tg_trained *const *)b)->param->size;
    return (size_a < size_b) - (size_a > size_b);
}

bool tg_muon_prepare(tg_optimizer *optimizer, tg_error *error) {
    if (optimizer->options.kind != TG_MUON) return true;
    optimizer->matrices = tg_allocate(optimizer->count, sizeof(tg_trained *), error);
    if (!optimizer->matrices) return false;
    for (tg_trained *t = optimizer->trained; t < optimizer->trained + optimizer->count; t++) {
        if (t->rule != TG_MUON) continue;
        optimizer->matrices[optimizer->matrix_count++] = t;
        optimizer->muon_scratch_each =
            max64(optimizer->muon_scratch_each, TG_MATMUL_SCRATCH + scratch_size(t->param));
    }
    qsort(optimizer->matrices, optimizer->matrix_count, sizeof(tg_trained *), by_falling_size);
    optimizer->muon_scratch = tg_arena_allocate(&optimizer->state->arena, optimizer->threads,
                                                optimizer->muon_scratch_each * sizeof(tg_real), error);
    return optimizer->muon_scratch != NULL;
}

/* Five Newton-Schulz steps x = (a + b G + c G^2) x, where G = x x^T, on x [rows, columns] of norm at most 1.
 * A tall x uses the smaller G = x^T x, and multiplies on the right. Returns where the result is. */
static tg_real *orthogonalise(const muon_step *step, tg_real *x, int64_t rows, int64_t columns,
                              tg_real *matmul_scratch) {
    const tg_real a = (tg_real)3.4445;
    const tg_real b = (tg_real)-4.7750;
    const tg_real c = (tg_real)2.0315;
    const tg_kernels *kernels = step->optimizer->kernels;
    const bool tall = rows > columns;
    const int64_t side = min64(rows, columns);
    tg_real *next = x + round_up(rows * columns, 16);
    tg_real *gram = next + round_up(rows * columns, 16);
    tg_real *polynomial = gram + round_up(side * side, 16);
    const tg_matrix g = row_major(gram, side);
    const tg_matrix f = row_major(polynomial, side);
    const int threads =
        tg_threads_for_products(step->threads_each, (double)side * (double)side * (double)side);

    for (int round = 0; round < 5; round++) {
        const tg_matrix now = row_major(x, columns);
        const tg_matrix wide = tall ? transposed(now) : now;
        kernels->matmul->multiply(threads,
                                  &(tg_product){.m = side,
                                                .n = side,
                                                .k = max64(rows, columns),
                                                .a = wide,
                                                .b = transposed(wide),
                                                .c = gram,
                                                .c_row = side},
                                  matmul_scratch);
        kernels->matmul->multiply(
            threads,
            &(tg_product){.m = side, .n = side, .k = side, .a = g, .b = g, .c = polynomial, .c_row = side},
            matmul_scratch);
        kernels->update->combine(polynomial, (tg_term[]){{b, gram}, {c, polynomial}}, 2, side * side);
        for (int64_t i = 0; i < side; i++) polynomial[i * side + i] += a;
        kernels->matmul->multiply(threads,
                                  &(tg_product){.m = rows,
                                                .n = columns,
                                                .k = side,
                                                .a = tall ? now : f,
                                                .b = tall ? f : now,
                                                .c = next,
                                                .c_row = columns},
                                  matmul_scratch);
        tg_real *previous = x;
        x = next;
        next = previous;
    }
    return x;
}

static void update_matrices(const void *context, int64_t begin, int64_t end, int thread) {
    const muon_step *step = context;
    const tg_optimizer *optimizer = step->optimizer;
    const struct tg_update_kernels *kernels = optimizer->kernels->update;
    tg_real *matmul_scratch = optimizer->muon_scratch + thread * optimizer->muon_scratch_each;
    tg_real *x = matmul_scratch + (int64_t)step->threads_each * TG_MATMUL_SCRATCH;
    const double momentum = optimizer->options.momentum;

    for (int64_t i = begin; i < end; i++) {
        const tg_trained *t = optimizer->matrices[i];
        if (!t->grad) continue;
        const int64_t size = t->param->size;
        const int64_t in = t->param->shape.dims[0];
        const int64_t out = t->param->shape.dims[1];
        /* m = momentum m + (1 - momentum) g. Nesterov's direction is the same blend once more. */
        const tg_term blend[] = {{(tg_real)momentum, t->m},
                                 {(tg_real)((1 - momentum) * step->clip), t->grad}};
        kernels->combine(t->m, blend, 2, size);
        const double norm = sqrt(kernels->combine(x, blend, 2, size));
        kernels->combine(x, &(tg_term){(tg_real)(1 / fmax(norm, 1e-7)), x}, 1, size);

        const tg_real *direction = orthogonalise(step, x, in, out, matmul_scratch);
        const double keep = 1 - step->lr * optimizer->options.weight_decay;
        const double rate = step->lr * sqrt(fmax(1, (double)out / (double)in));
        kernels->combine(t->param->data,
                         (tg_term[]){{(tg_real)keep, t->param->data}, {(tg_real)-rate, direction}}, 2, size);
    }
}

void tg_muon_update(const tg_optimizer *optimizer, double lr, double clip) {
    const bool enough = 2 * optimizer->matrix_count > optimizer->threads;
    const muon_step step = {optimizer, lr, clip, enough ? 1 : optimizer->threads};
    tg_parallel_tasks(enough ? optimizer->threads : 1, optimizer->matrix_count, update_matrices, &step);
}
