/* Has what a request lacks made on libuv's thread pool, one thing at a time for each desk and for each caller.
 *
 * Threads: the desk's worker. */
#ifndef PD_COMPILING_H
#define PD_COMPILING_H

#include "serve/desk.h"

/* Someone who needs a variant or a plan that does not exist yet. Starts with its first two members set. */
struct pd_plan_waiter {
    /* Without a failure, look for the station again; it may take another wait. */
    void (*resume)(pd_plan_waiter *waiter, const pd_error *failure);
    pd_caller *caller;
    pd_plan_waiter *prev, *next;
};

/* These have a variant built, or a plan compiled, and resume the waiter later. Callers take turns. */
bool pd_desk_await_variant(pd_desk *desk, pd_bytes sampling, pd_plan_waiter *waiter, pd_error *err);
bool pd_desk_await_station(pd_desk *desk, const pd_variant *variant, const pd_shape shapes[], pd_plan_waiter *waiter,
                           pd_error *err);

#endif
