/* The load that one run applies. Plain data. */
#ifndef LOAD_WORKLOAD_H
#define LOAD_WORKLOAD_H

#include "client/c/predictd.h"

#define LOAD_RATE_MAX 1e8

enum { LOAD_CONNECTIONS_MAX = 1000000 };

typedef struct {
    const char *address, *token_file; /* NULL for the client's defaults */
    const char *model;
    pd_wait_mode wait;
    bool untimed; /* the daemon is not asked for its timings */

    uint64_t connections, threads;
    uint64_t in_flight; /* on each connection: always in a closed loop, at most in an open one */

    double rate; /* requests a second from all threads; 0 for a closed loop */
    bool poisson;
    uint64_t think_ns;

    uint64_t episode_steps; /* between resets; 0 for plain predictions */
    uint64_t episode_rows;
    size_t state_count;
    pd_state_pair state[PD_MAX_PORTS];

    uint64_t warmup_ns, duration_ns, timeout_ns;
    uint64_t seed;
} load_workload;

#endif
