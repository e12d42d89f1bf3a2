/* Ties a private daemon to the process that started it, through one end of a socket pair.
 *
 * Threads: the main thread's. */
#ifndef PD_PARENT_H
#define PD_PARENT_H

#include <uv.h>

#include "common/error.h"

typedef struct pd_parent {
    void (*on_gone)(struct pd_parent *parent);
    size_t watch_count;
    int fds[2]; /* the socket, and the process: a child that it forked may keep the socket open */
    uv_poll_t watches[2];
} pd_parent;

bool pd_parent_watch(pd_parent *parent, uv_loop_t *loop, int fd, void (*on_gone)(pd_parent *), pd_error *err);

/* Does nothing to {0}. */
void pd_parent_report_ready(const pd_parent *parent);

#endif
