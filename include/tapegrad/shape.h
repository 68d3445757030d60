/* Shapes, and arrays of integer ids. All data is contiguous and row-major. */
#ifndef TAPEGRAD_SHAPE_H
#define TAPEGRAD_SHAPE_H

#include <tapegrad/base.h>

TG_BEGIN_PUBLIC

enum { TG_MAX_RANK = 6 };
#define TG_MAX_ELEMENTS ((int64_t)1 << 40)

/* Rank 0 is a scalar. A size may be 0. */
typedef struct tg_shape {
    int rank;
    int64_t dims[TG_MAX_RANK];
} tg_shape;

/* Token ids, targets or indices. Ops copy them, so the array need only last for the call. */
typedef struct tg_ids {
    const int32_t *data;
    tg_shape shape;
} tg_ids;

/* Room for any shape as text. */
typedef struct tg_shape_string {
    char text[TG_MAX_RANK * 21 + 8];
} tg_shape_string;

/* The shape with these sizes; TG_SHAPE(2, 3) is short for it. Past TG_MAX_RANK it is invalid. */
tg_shape tg_shape_from(const int64_t *dims, int rank);

/* The number of elements, or -1 if the shape is invalid: a rank past TG_MAX_RANK, a negative size, or
 * sizes other than 0 whose product is past TG_MAX_ELEMENTS. */
int64_t tg_shape_size(tg_shape shape);

/* The size along `axis`, where -1 is the last; 1 if there is no such axis. */
int64_t tg_shape_dim(tg_shape shape, int axis);

/* Whether rank and sizes agree. */
bool tg_shape_equal(tg_shape a, tg_shape b);

/* Stores the shape that `a` and `b` broadcast to under NumPy's rule; false if there is none. */
bool tg_shape_broadcast(tg_shape a, tg_shape b, tg_shape *result);

/* "[2,3]", as in printf("%s", tg_shape_format(shape).text). */
tg_shape_string tg_shape_format(tg_shape shape);

/* Pairs an array with its shape. */
tg_ids tg_ids_from(const int32_t *data, tg_shape shape);

TG_END_PUBLIC

#ifdef __cplusplus
template <typename... Sizes> inline tg_shape tg_shape_list(Sizes... sizes) {
    const int64_t dims[] = {static_cast<int64_t>(sizes)...};
    return tg_shape_from(dims, static_cast<int>(sizeof...(sizes)));
}
#define TG_SHAPE(...) tg_shape_list(__VA_ARGS__)
#else
#define TG_SHAPE(...)                                                                                        \
    tg_shape_from((const int64_t[]){__VA_ARGS__}, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)))
#endif
#define TG_SCALAR_SHAPE tg_shape_from(NULL, 0)

#endif
