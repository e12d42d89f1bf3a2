/* The waiting policy of the daemon and its clients: when to poll, when to
 * yield the core and when to sleep.
 *
 * Waking a sleeper costs tens of microseconds, a hundred times a round trip
 * through a polled ring, so polling wins while a core is free for it. The
 * waiter finds out whether one is by yielding now and then:
 *
 *   - A yield that returns at once found the core free. It yields less often.
 *   - One that takes a while let another simulator take a step. It then yields
 *     at every turn, which is the cheapest way to share a core.
 *   - Several that take a whole time slice met a process that never waits. It
 *     then sleeps instead, since the scheduler lets a woken thread go first.
 *
 * It also sleeps early while its waits outlast the polling anyway, and while
 * its control group is running out of CPU quota.
 *
 * Threads: a waiter belongs to one thread at a time. */
#ifndef PD_WAIT_H
#define PD_WAIT_H

#include "common/cpus.h"
#include "common/predictd_types.h"

typedef struct {
    pd_wait_mode mode;
    uint64_t began_ns;        /* of the present wait; 0 between waits */
    uint64_t yielded_ns;      /* when it last yielded, or the wait began */
    uint64_t yield_every_ns;  /* 0 while the core is shared */
    uint64_t shared_yields;   /* in a row */
    long switches;            /* the times that it was switched out, when last asked */
    unsigned fruitless_waits; /* in a row, that polling would not have caught */
    unsigned suspicion;       /* rises with slow yields, and falls with those that shared the core */
    uint64_t slow_yield_ns;   /* when the last slow one ended */
    uint64_t frugal_until_ns; /* until then it polls briefly and never yields */
    uint64_t frugal_for_ns;   /* how long the next such spell lasts */
    bool may_move;            /* to another core; for threads whose affinity is ours to touch */
    uint64_t next_move_ns;
    const pd_cpu_quota *quota;
    uint64_t quota_checked_ns, throttles;
} pd_waiter;

void pd_waiter_init(pd_waiter *waiter, pd_wait_mode mode);

/* Call it after a look that found nothing. True: look again. False: sleep. */
bool pd_waiter_poll_again(pd_waiter *waiter, uint64_t now_ns);

/* Call it after sleeping. */
void pd_waiter_woke(pd_waiter *waiter, uint64_t now_ns);

/* Call it after a look that found something. */
static inline void pd_waiter_found(pd_waiter *waiter)
{
    if (waiter->began_ns)
        waiter->fruitless_waits = 0;
    waiter->began_ns = 0;
}

/* How many looks at a ring to take between calls to the clock. */
static inline unsigned pd_waiter_looks(const pd_waiter *waiter)
{
    return waiter->yield_every_ns ? 32 : 1;
}

static inline void pd_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* "auto", "poll" and "sleep", then NULL; in the order of pd_wait_mode. */
extern const char *const pd_wait_mode_names[];

#endif
