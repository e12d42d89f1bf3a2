#include "proto/wait.h"

#include <sched.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/util.h"

#define POLL_NS (2 * PD_MILLISECOND)        /* covers a simulator that thinks for a millisecond */
#define BRIEF_POLL_NS (20 * PD_MICROSECOND) /* about what sleeping and waking cost */

#define YIELD_EVERY_MIN_NS (1 * PD_MICROSECOND)
#define YIELD_EVERY_MAX_NS (64 * PD_MICROSECOND)
#define FREE_YIELD_NS 1500 /* too short for a switch there and back */
#define SURELY_SHARED_NS (30 * PD_MICROSECOND)
#define SLOW_YIELD_NS (1500 * PD_MICROSECOND)

#define FORGET_AFTER_NS (100 * PD_MILLISECOND)
#define FRUGAL_MIN_NS (10 * PD_MILLISECOND)
#define FRUGAL_MAX_NS (1 * PD_SECOND)
#define MOVE_EVERY_NS (1 * PD_MILLISECOND)
#define QUOTA_CHECK_NS (100 * PD_MILLISECOND)
#define THROTTLED_NS (5 * PD_SECOND)

enum { FRUITLESS_WAITS_MAX = 4, SLOW_YIELD_WEIGHT = 4, SUSPICION_MAX = 16, SHARED_YIELDS_TO_MOVE = 3 };

const char *const pd_wait_mode_names[] = {"auto", "poll", "sleep", NULL};

void pd_waiter_init(pd_waiter *waiter, pd_wait_mode mode)
{
    *waiter = (pd_waiter){.mode = mode, .yield_every_ns = YIELD_EVERY_MIN_NS, .frugal_for_ns = FRUGAL_MIN_NS};
    if (mode == PD_WAIT_AUTO && pd_cpu_quota_own()->cpus > 0) {
        waiter->quota = pd_cpu_quota_own();
        waiter->throttles = pd_cpu_quota_throttles(waiter->quota);
    }
}

static void check_quota(pd_waiter *waiter, uint64_t now_ns)
{
    if (!waiter->quota || now_ns - waiter->quota_checked_ns < QUOTA_CHECK_NS)
        return;

    uint64_t throttles = pd_cpu_quota_throttles(waiter->quota);
    if (throttles != waiter->throttles)
        waiter->frugal_until_ns = now_ns + THROTTLED_NS;
    waiter->throttles = throttles;
    waiter->quota_checked_ns = now_ns;
}

/* Among many simulators a few yields are slow; beside a process that never waits, most are. */
static void back_off(pd_waiter *waiter, uint64_t began_ns, uint64_t now_ns)
{
    if (began_ns > PD_MAX(waiter->slow_yield_ns, waiter->frugal_until_ns) + FORGET_AFTER_NS)
        waiter->suspicion = 0;
    waiter->slow_yield_ns = now_ns;
    waiter->suspicion = PD_MIN(waiter->suspicion + SLOW_YIELD_WEIGHT, SUSPICION_MAX);
    if (waiter->suspicion < SUSPICION_MAX) {
        waiter->frugal_for_ns = FRUGAL_MIN_NS;
        return;
    }
    waiter->frugal_for_ns = PD_MIN(2 * waiter->frugal_for_ns, FRUGAL_MAX_NS);
    waiter->frugal_until_ns = now_ns + waiter->frugal_for_ns;
    waiter->yield_every_ns = YIELD_EVERY_MIN_NS;
}

/* In a virtual machine Linux tends to wake a thread on its waker's core, and is slow to part two that take turns. */
static void consider_moving(pd_waiter *waiter, uint64_t now_ns)
{
    if (!waiter->may_move || waiter->shared_yields < SHARED_YIELDS_TO_MOVE || now_ns < waiter->next_move_ns)
        return;
    waiter->next_move_ns = now_ns + MOVE_EVERY_NS;
    if (pd_a_core_seems_idle() && pd_leave_this_core())
        waiter->shared_yields = waiter->suspicion = 0;
}

/* A system call alone can be as slow as a switch there and back, so in doubt the kernel is asked. */
static bool gave_way(pd_waiter *waiter, uint64_t took_ns)
{
    struct rusage usage;

    if (took_ns < FREE_YIELD_NS || took_ns > SURELY_SHARED_NS || getrusage(RUSAGE_THREAD, &usage) != 0)
        return took_ns >= FREE_YIELD_NS;

    bool switched = usage.ru_nivcsw != waiter->switches;
    waiter->switches = usage.ru_nivcsw;
    return switched;
}

static void yield(pd_waiter *waiter)
{
    uint64_t began_ns = pd_now_ns();

    sched_yield();
    waiter->yielded_ns = pd_now_ns();

    uint64_t took_ns = waiter->yielded_ns - began_ns;
    if (!gave_way(waiter, took_ns)) {
        waiter->yield_every_ns = PD_MIN(2 * waiter->yield_every_ns + YIELD_EVERY_MIN_NS, YIELD_EVERY_MAX_NS);
        waiter->shared_yields = 0;
        return;
    }
    waiter->shared_yields++;
    if (took_ns < SLOW_YIELD_NS) {
        waiter->yield_every_ns = waiter->yield_every_ns > YIELD_EVERY_MIN_NS ? waiter->yield_every_ns / 4 : 0;
        waiter->suspicion -= waiter->suspicion > 0;
    } else {
        back_off(waiter, began_ns, waiter->yielded_ns);
    }
    consider_moving(waiter, waiter->yielded_ns);
}

bool pd_waiter_poll_again(pd_waiter *waiter, uint64_t now_ns)
{
    if (waiter->mode != PD_WAIT_AUTO)
        return waiter->mode == PD_WAIT_POLL;
    if (!waiter->began_ns) {
        waiter->began_ns = waiter->yielded_ns = now_ns;
        check_quota(waiter, now_ns);
    }

    uint64_t waited_ns = now_ns - waiter->began_ns;
    if (now_ns < waiter->frugal_until_ns)
        return waited_ns < BRIEF_POLL_NS / 4;
    if (waited_ns >= (waiter->fruitless_waits < FRUITLESS_WAITS_MAX ? POLL_NS : BRIEF_POLL_NS))
        return false;
    if (now_ns >= waiter->yielded_ns + waiter->yield_every_ns)
        yield(waiter);
    return true;
}

void pd_waiter_woke(pd_waiter *waiter, uint64_t now_ns)
{
    if (now_ns - waiter->began_ns < POLL_NS)
        waiter->fruitless_waits = 0;
    else if (waiter->fruitless_waits < FRUITLESS_WAITS_MAX)
        waiter->fruitless_waits++;
    waiter->began_ns = 0;
    waiter->shared_yields = 0;
}
