/* The load that one run applies. Plain data. */
#ifndef LOAD_WORKLOAD_H
#define LOAD_WORKLOAD_H

#include "common/predictd_types.h"

#define LOAD_RATE_MAX 1e8

enum { LOAD_CONNECTIONS_MAX = 1000000 };

typedef struct {
    const char *address; /* NULL for the client's default */
    const char *model;
    pd_wait_mode wait;
    bool untimed; /* the daemon is not asked for its timings */

    uint64_t connections, threads;
    uint64_t in_flight; /* on each connection: always in a closed loop, at most in an open one */

    double rate; /* requests a second from all threads; 0 for a closed loop */
    bool poisson;
    uint64_t think_ns;

    uint64_t warmup_ns, duration_ns, timeout_ns;
    uint64_t seed;
} load_workload;

#endif
