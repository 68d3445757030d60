/* Prints this machine's float32 multiply-add peak in GFLOP/s, on all OpenMP threads.
 * Build: cc -O2 -march=native -ffp-contract=fast -fopenmp fma_peak.c */
#include <omp.h>
#include <stdio.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
#if defined(__aarch64__)
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif
enum { ROUNDS = 10000000, TRIALS = 15 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));

/* Independent chains hide the latency; volatile inputs stop the compiler from merging them. */
static void multiply_add(void) {
    volatile float seed = 0.5F;
    const vec scale = (vec){0} + seed;
    const vec shift = (vec){0} + seed;
    vec chain[CHAINS];
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) chain[i] = (vec){0} + seed;
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) chain[i] = chain[i] * scale + shift;
    }
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) {
        volatile vec sink = chain[i];
        (void)sink;
    }
}

int main(void) {
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = omp_get_wtime();
#pragma omp parallel
        multiply_add();
        const double rate =
            2e-9 * LANES * CHAINS * ROUNDS * omp_get_max_threads() / (omp_get_wtime() - start);
        if (rate > best) best = rate;
    }
    printf("%.1f\n", best);
    return 0;
}
