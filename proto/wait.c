#include "proto/wait.h"

#include <sched.h>

#include "common/clock.h"
#include "common/util.h"

#define POLL_NS (2 * PD_MILLISECOND)        /* covers a simulator that thinks for a millisecond */
#define BRIEF_POLL_NS (20 * PD_MICROSECOND) /* about what sleeping and waking cost */

#define YIELD_EVERY_MIN_NS (1 * PD_MICROSECOND)
#define YIELD_EVERY_MAX_NS (64 * PD_MICROSECOND)
#define FREE_YIELD_NS 1500 /* too short for a switch there and back */
#define SLOW_YIELD_NS (1500 * PD_MICROSECOND)

#define FORGET_AFTER_NS (100 * PD_MILLISECOND)
#define FRUGAL_MIN_NS (10 * PD_MILLISECOND)
#define FRUGAL_MAX_NS (1 * PD_SECOND)
#define MOVE_EVERY_NS (1 * PD_MILLISECOND)
#define QUOTA_CHECK_NS (100 * PD_MILLISECOND)
#define THROTTLED_NS (5 * PD_SECOND)

enum { FRUITLESS_WAITS_MAX = 4, SLOW_YIELD_WEIGHT = 4, SUSPICION_MAX = 16 };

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
static bool move_away(pd_waiter *waiter, uint64_t now_ns)
{
    if (!waiter->may_move || now_ns < waiter->next_move_ns || waiter->fruitless_waits > 0)
        return false;
    waiter->next_move_ns = now_ns + MOVE_EVERY_NS;
    return pd_move_to_idle_core();
}

static void share_core(pd_waiter *waiter)
{
    waiter->yield_every_ns = waiter->yield_every_ns > YIELD_EVERY_MIN_NS ? waiter->yield_every_ns / 4 : 0;
    waiter->suspicion -= waiter->suspicion > 0;
}

static void yield(pd_waiter *waiter, uint64_t now_ns)
{
    sched_yield();
    waiter->yielded_ns = pd_now_ns();

    uint64_t took_ns = waiter->yielded_ns - now_ns;
    if (took_ns < FREE_YIELD_NS)
        waiter->yield_every_ns = PD_MIN(2 * waiter->yield_every_ns + YIELD_EVERY_MIN_NS, YIELD_EVERY_MAX_NS);
    else if ((waiter->yield_every_ns <= YIELD_EVERY_MIN_NS || took_ns >= SLOW_YIELD_NS) && move_away(waiter, now_ns))
        waiter->yield_every_ns = YIELD_EVERY_MIN_NS;
    else if (took_ns < SLOW_YIELD_NS)
        share_core(waiter);
    else
        back_off(waiter, now_ns, waiter->yielded_ns);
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
        yield(waiter, now_ns);
    return true;
}

void pd_waiter_woke(pd_waiter *waiter, uint64_t now_ns)
{
    if (now_ns - waiter->began_ns < POLL_NS)
        waiter->fruitless_waits = 0;
    else if (waiter->fruitless_waits < FRUITLESS_WAITS_MAX)
        waiter->fruitless_waits++;
    waiter->began_ns = 0;
}
