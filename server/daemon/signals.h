/* Delivers SIGTERM, SIGINT and SIGHUP on the event loop.
 *
 * They stay blocked until the process ends. Closing one of libuv's signal handles restores the default action, so a
 * late signal would kill a daemon that was stopping cleanly.
 *
 * Threads: the main thread's, from before any other starts, so that all inherit its mask. */
#ifndef PD_SIGNALS_H
#define PD_SIGNALS_H

#include <uv.h>

#include "common/error.h"

typedef struct pd_signals {
    void (*on_signal)(struct pd_signals *signals, int number);
    int fd;
    uv_poll_t watch;
} pd_signals;

bool pd_signals_watch(pd_signals *signals, uv_loop_t *loop, void (*on_signal)(pd_signals *, int), pd_error *err);

#endif
