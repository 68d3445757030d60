/* da = dy b and db = dy a. */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const tg_real *a = call->in[0]->data, *b = call->in[1]->data;
    tg_real *da = tg_input_grad(call, 0), *db = tg_input_grad(call, 1);
    for (int64_t i = 0; i < call->out.size; i++) {
        if (da) da[i] += dy[i] * b[i];
        if (db) db[i] += dy[i] * a[i];
    }
}
