/* Returns freed memory to the system, a little after it was freed.
 *
 * glibc keeps the holes in its heap resident, so without this the daemon would stay as large as at its worst moment.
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

/* Before its handles close. */
void pd_janitor_stop(void);

/* From any thread that has freed much, or is about to. */
void pd_janitor_call(pd_janitor *janitor);

/* Without the delay. */
void pd_janitor_tidy(void);

#endif
