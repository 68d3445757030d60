/* Views: ops with no forward function, whose result shares its input's values. */
#include <tapegrad/op.h>
#include <tapegrad/reshape.h>

static void view_backward(tg_call *call, const tg_real *dy) {
    (void)dy;
    tg_pass_grad(call, 0);
}

static tg_shape reshape_shape(tg_call *call) {
    const tg_shape *wanted = call->args;
    tg_shape shape = *wanted;
    int open = 0; /* the axis of size -1 */
    while (open < shape.rank && open < TG_MAX_RANK - 1 && shape.dims[open] != -1) open++;
    if (open < shape.rank && shape.dims[open] == -1) {
        shape.dims[open] = 1;
        const int64_t known = tg_shape_size(shape);
        shape.dims[open] = known > 0 ? call->in[0]->size / known : -1;
    }
    if (tg_shape_size(shape) == call->in[0]->size) return shape;
    return tg_reject(call, "its elements do not determine and fill the shape %s",
                     tg_shape_format(*wanted).text);
}

tg_tensor tg_reshape(tg_tensor x, tg_shape shape) {
    static const tg_op op = {.name = "reshape", .backward = view_backward, .shape = reshape_shape};
    return tg_apply(&op, &x, 1, &shape, sizeof shape);
}
