/* Returns freed memory to the system, a little after it was freed.
 *
 * glibc gives each thread a heap of its own, and keeps the holes in it resident. Versions are built on whichever thread
 * is free, so without this the daemon would creep towards the sum of the worst moments of all its threads.
 *
 * Threads: it works on the main thread, whose loop closes its handles. */
#ifndef PD_JANITOR_H
#define PD_JANITOR_H

#include <uv.h>

#include "common/error.h"

typedef struct {
    uv_async_t bell;
    uv_timer_t delay;
} pd_janitor;

bool pd_janitor_start(pd_janitor *janitor, uv_loop_t *loop, pd_error *err);

/* From any thread that has freed much, or is about to. */
void pd_janitor_call(pd_janitor *janitor);

#endif
