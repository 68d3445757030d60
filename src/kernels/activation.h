/* GELU and dropout. */
#ifndef TG_KERNELS_ACTIVATION_H
#define TG_KERNELS_ACTIVATION_H

#include "kernels/kernels.h"

typedef struct tg_activation_job {
    int64_t count;
    const tg_real *x;
    tg_real *y;
    bool accumulate; /* add to y; not for gelu */
    tg_real *slope;  /* gelu writes it unless it is NULL; times_slope reads it */
    uint64_t key;    /* dropout's mask is a function of this and of the element's index */
    double rate;
} tg_activation_job;

struct tg_activation_kernels {
    void (*gelu)(int threads, const tg_activation_job *job);        /* y = gelu(x), slope = gelu'(x) */
    void (*times_slope)(int threads, const tg_activation_job *job); /* y = x * slope */
    void (*dropout)(int threads, const tg_activation_job *job);     /* y = x * mask / (1 - rate) */
};

#endif
