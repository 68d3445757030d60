/* Row i of dy is added to the row of dtable that it came from. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const tg_ids *ids = call->args;
    const int64_t count = call->out.shape.dims[0], width = call->out.shape.dims[1];
    tg_real *dtable = tg_input_grad(call, 0);
    if (!dtable) return;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < width; j++) dtable[ids->data[i] * width + j] += dy[i * width + j];
}
