/* A thread that keeps publishing the next version's weights of one model after another. */
#ifndef SOAK_PUBLISHER_H
#define SOAK_PUBLISHER_H

#include <pthread.h>

#include "loadtest/soak/mix.h"

/* Starts with its first three members set. Nobody else may change those models. */
typedef struct {
    soak_mix *mix;
    const pd_address *address;
    uint64_t every_ns;

    _Atomic uint64_t count;
    atomic_bool is_over; /* it was told to stop, or has failed */
    pd_error failure;
    pthread_t thread;
} soak_publisher;

bool soak_publisher_start(soak_publisher *publisher, pd_error *err);

/* False if it had failed. */
bool soak_publisher_stop(soak_publisher *publisher, pd_error *err);

#endif
