/* In each row, dx = y (dy - dy . y). */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    const tg_real *y = call->out.data;
    tg_real *dx = tg_input_grad(call, 0);
    if (!dx) return;
    for (int64_t start = 0; start < rows * columns; start += columns) {
        const tg_real dot = dot_product(dy + start, y + start, columns);
        for (int64_t j = start; j < start + columns; j++) dx[j] += y[j] * (dy[j] - dot);
    }
}
