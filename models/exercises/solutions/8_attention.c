/* dv = p^T dy. With dp = dy v^T and ds = p (dp - dp . p) / sqrt(size) in each row, dq = ds k and dk = ds^T q.
 */
#include "../exercise.h"

void solution(tg_call *call, const tg_real *dy) {
    const tg_real *q = call->in[0]->data, *k = call->in[1]->data, *v = call->in[2]->data;
    const int64_t length = call->out.shape.dims[0], size = call->out.shape.dims[1];
    tg_real *dq = tg_input_grad(call, 0), *dk = tg_input_grad(call, 1), *dv = tg_input_grad(call, 2);
    for (int64_t i = 0; i < length; i++) {
        const tg_real *p = (const tg_real *)call->saved + i * length;
        /* dp . p = dy . y, because y = p v. */
        const tg_real dp_dot_p = dot_product(dy + i * size, call->out.data + i * size, size);
        for (int64_t j = 0; j <= i; j++) {
            const tg_real dp = dot_product(dy + i * size, v + j * size, size);
            const tg_real ds = p[j] * (dp - dp_dot_p) / sqrt((double)size);
            for (int64_t c = 0; c < size; c++) {
                if (dq) dq[i * size + c] += ds * k[j * size + c];
                if (dk) dk[j * size + c] += ds * q[i * size + c];
                if (dv) dv[j * size + c] += p[j] * dy[i * size + c];
            }
        }
    }
}
