/* Matmul: blocking for the cache, and threads.
 *
 * Threads take rectangles of c. Each walks its rectangle in blocks of a that fit the second-level cache. For
 * one block it packs b a narrow panel at a time, and sweeps the panel down the block with the register tile.
 */
#include "base/parallel.h"
#include "kernels/vector/tile.h"
#include <stdlib.h>
static int knob(const char *n, int d) {
    const char *s = getenv(n);
    return s ? atoi(s) : d;
}
static int KC, AB, PA, PT, PB, PF;
__attribute__((constructor)) static void knobs(void) {
    KC = knob("KC", 384);
    AB = knob("AB", 100000);
    PA = knob("PA", 100000);
    PT = knob("PT", 100000);
    PB = knob("PB", 16);
    PF = knob("PF", 0);
}

static void multiply_block(tg_product block, tg_real *scratch) {
    tg_product part = block;
    for (int64_t j = 0; j < block.n; j += part.n) {
        part.n = next_panel_width(block.n - j);
        part.b = submatrix(block.b, 0, j);
        part.bias = block.bias ? block.bias + j : NULL;
        part.c = block.c + j;
        if (block.b.column != 1 || part.n % LANES != 0 || block.m > PB) {
            const int64_t packed_row = round_up(part.n, LANES);
            pack_matrix(scratch, packed_row, part.b, part.k, part.n);
            part.b = row_major(scratch, packed_row);
        }
        multiply_packed(&part);
    }
}

static void multiply_rectangle(tg_product p, tg_real *scratch) {
    const int64_t depth = p.k <= KC ? p.k : round_up(ceil_div(p.k, ceil_div(p.k, KC)), 16);
    const int64_t height = round_up(ceil_div(p.m, ceil_div(p.m * max64(depth, 64), AB)), 24);
    tg_real *packed_a = scratch + (int64_t)1024 * PANEL_WIDTH;
    for (int64_t i = 0; i < p.m; i += height) {
        int64_t k = 0;
        do {
            tg_product block = p;
            block.m = min64(height, p.m - i);
            block.k = min64(depth, p.k - k);
            block.a = submatrix(p.a, i, k);
            block.b = submatrix(p.b, k, 0);
            block.c = p.c + i * p.c_row;
            block.bias = k == 0 ? p.bias : NULL;
            block.accumulate = p.accumulate || k > 0;
            if (p.n > (block.a.column == 1 ? PA : PT)) {
                const int64_t row = round_up(block.k, 32) + 16;
                pack_matrix(packed_a, row, block.a, block.m, block.k);
                block.a = row_major(packed_a, row);
            }
            multiply_block(block, scratch);
            k += depth;
        } while (k < p.k);
    }
}

typedef struct {
    const tg_product *product;
    int64_t height, width; /* of a rectangle */
    tg_real *scratch;
} grid;

static void multiply_rectangles(const void *context, int64_t begin, int64_t end, int thread) {
    const grid *g = context;
    const int64_t across = ceil_div(g->product->n, g->width);
    for (int64_t index = begin; index < end; index++) {
        const int64_t i = index / across * g->height;
        const int64_t j = index % across * g->width;
        tg_product part = *g->product;
        part.m = min64(g->height, part.m - i);
        part.n = min64(g->width, part.n - j);
        part.a = submatrix(part.a, i, 0);
        part.b = submatrix(part.b, 0, j);
        part.bias = part.bias ? part.bias + j : NULL;
        part.c += i * part.c_row + j;
        multiply_rectangle(part, g->scratch + (int64_t)thread * TG_MATMUL_SCRATCH);
    }
}

static void multiply(int threads, const tg_product *p, tg_real *scratch) {
    if (p->m == 0 || p->n == 0) return;
    if (threads == 1) {
        multiply_rectangle(*p, scratch);
        return;
    }
    /* One rectangle a thread. Its cost is its area, plus its edges for reading a and b. */
    grid best = {p, p->m, p->n, scratch};
    for (int down = threads; down >= 1; down--) {
        const int64_t height = round_up(ceil_div(p->m, down), TILE_ROWS);
        const int64_t width = round_up(ceil_div(p->n, threads / down), LANES);
        if ((height + 16) * (width + 16) < (best.height + 16) * (best.width + 16))
            best = (grid){p, height, width, scratch};
    }
    tg_parallel_ranges(threads, ceil_div(p->m, best.height) * ceil_div(p->n, best.width), multiply_rectangles,
                       &best);
}

KERNEL_TABLE(matmul) = {multiply};
