/* Times contenders in short alternating turns, so that a noisy machine slows them all alike.
 *
 * Threads: everything runs on the caller's. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "common/error.h"

typedef struct {
    bool (*call)(void *context, size_t number, pd_error *err);
    void *context;
    double ns; /* the result: the median over the turns of the mean time of a call */
} bench_contender;

enum { BENCH_MAX_CONTENDERS = 4 };

/* Takes about `seconds` in all, or longer if calls are too slow for that. */
bool bench_race(bench_contender contenders[], size_t count, double seconds, pd_error *err);

#endif
