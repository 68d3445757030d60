/* Ops of two inputs that broadcast. */
#include "autograd/tape.h"

#include <tapegrad/elementwise.h>

static tg_shape broadcast_shape(tg_call *call) {
    tg_shape shape;
    if (tg_shape_broadcast(call->in[0]->shape, call->in[1]->shape, &shape)) return shape;
    return tg_reject(call, "the shapes do not broadcast");
}

/* The element of `from` that lands on element `index` of `to`. */
static int64_t source_of(int64_t index, tg_shape to, tg_shape from) {
    int64_t source = 0;
    int64_t stride = 1;
    for (int back = 1; back <= from.rank; back++) {
        source += index % to.dims[to.rank - back] % from.dims[from.rank - back] * stride;
        index /= to.dims[to.rank - back];
        stride *= from.dims[from.rank - back];
    }
    return source;
}

static int64_t position(const tg_call *call, int input, int64_t index) {
    const tg_operand *x = call->in[input];
    return x->size == call->out.size ? index : source_of(index, call->out.shape, x->shape);
}

static void add_forward(tg_call *call, tg_real *y) {
    for (int64_t i = 0; i < call->out.size; i++)
        y[i] = call->in[0]->data[position(call, 0, i)] + call->in[1]->data[position(call, 1, i)];
}

static void add_backward(tg_call *call, const tg_real *dy) {
    for (int input = 0; input < 2; input++) {
        if (call->in[input]->size == call->out.size) {
            tg_pass_grad(call, input);
            continue;
        }
        tg_real *dx = tg_input_grad(call, input);
        for (int64_t i = 0; dx && i < call->out.size; i++) dx[position(call, input, i)] += dy[i];
    }
}

tg_tensor tg_add(tg_tensor a, tg_tensor b) {
    static const tg_op op = {
        .name = "add", .forward = add_forward, .backward = add_backward, .shape = broadcast_shape};
    return tg_apply(&op, (tg_tensor[]){a, b}, 2, NULL, 0);
}
