/* dx = dy, and dbias[j] = sum over i of dy[i][j]. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    tg_real *dx = tg_input_grad(call, 0), *dbias = tg_input_grad(call, 1);
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            if (dx) dx[i * columns + j] += dy[i * columns + j];
            if (dbias) dbias[j] += dy[i * columns + j];
        }
}
