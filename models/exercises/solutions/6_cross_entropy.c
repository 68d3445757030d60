/* dlogits = dy (p - 1 at the target) / rows. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const tg_ids *targets = call->args;
    const int64_t rows = call->in[0]->shape.dims[0], classes = call->in[0]->shape.dims[1];
    const tg_real *p = call->saved;
    tg_real *dlogits = tg_input_grad(call, 0);
    if (!dlogits) return;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < classes; j++)
            dlogits[i * classes + j] +=
                dy[0] * (p[i * classes + j] - (j == targets->data[i])) / (tg_real)rows;
}
