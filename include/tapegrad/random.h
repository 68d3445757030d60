/* Seeded random numbers that are the same on every machine. Not for cryptography. */
#ifndef TAPEGRAD_RANDOM_H
#define TAPEGRAD_RANDOM_H

#include <tapegrad/base.h>

TG_BEGIN_PUBLIC

/* A SplitMix64 stream. Its whole state is this value, so copying it saves it. */
typedef struct tg_random {
    uint64_t state;
} tg_random;

/* Stream number `stream` of `seed`. Any two pairs give unrelated streams, zeros included. */
tg_random tg_random_new(uint64_t seed, uint64_t stream);

/* 64 random bits. */
uint64_t tg_random_bits(tg_random *random);

/* A uniform integer in [0, bound), or 0 if bound < 1. */
int64_t tg_random_below(tg_random *random, int64_t bound);

/* A uniform number in [0, 1). */
double tg_random_uniform(tg_random *random);

/* A normal number with mean 0 and standard deviation 1. */
double tg_random_normal(tg_random *random);

/* A 64-bit hash of `size` bytes that depends on `seed`. */
uint64_t tg_hash(uint64_t seed, const void *bytes, size_t size);

TG_END_PUBLIC
#endif
