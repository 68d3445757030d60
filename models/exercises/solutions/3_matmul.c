/* da = dy b^T and db = a^T dy. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const tg_real *a = call->in[0]->data, *b = call->in[1]->data;
    const int64_t m = call->out.shape.dims[0], n = call->out.shape.dims[1], k = call->in[0]->shape.dims[1];
    tg_real *da = tg_input_grad(call, 0), *db = tg_input_grad(call, 1);
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            for (int64_t p = 0; p < k; p++) {
                if (da) da[i * k + p] += dy[i * n + j] * b[p * n + j];
                if (db) db[p * n + j] += dy[i * n + j] * a[i * k + p];
            }
}
