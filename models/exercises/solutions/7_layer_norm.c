/* With dz = dy gain, in each row dx = (dz - mean(dz) - z mean(dz z)) / deviation. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const int64_t rows = call->in[0]->shape.dims[0], columns = call->in[0]->shape.dims[1];
    const tg_real *gain = call->in[1]->data, *z = call->saved, *deviation = z + rows * columns;
    tg_real *dx = tg_input_grad(call, 0), *dgain = tg_input_grad(call, 1), *dbias = tg_input_grad(call, 2);
    for (int64_t i = 0; i < rows; i++) {
        const int64_t row = i * columns;
        tg_real mean_dz = 0, mean_dz_z = 0;
        for (int64_t j = 0; j < columns; j++) {
            mean_dz += dy[row + j] * gain[j] / (tg_real)columns;
            mean_dz_z += dy[row + j] * gain[j] * z[row + j] / (tg_real)columns;
        }
        for (int64_t j = 0; j < columns; j++) {
            if (dx) dx[row + j] += (dy[row + j] * gain[j] - mean_dz - z[row + j] * mean_dz_z) / deviation[i];
            if (dgain) dgain[j] += dy[row + j] * z[row + j];
            if (dbias) dbias[j] += dy[row + j];
        }
    }
}
