#include "daemon/balance.h"

enum { AT_WORK_PERCENT = 20, ROOMY_PERCENT = 40, CROWDED_PERCENT = 65 };

void pd_load_report(pd_load_gauge *gauge, uint64_t percent, int core, size_t active, uint64_t now_ns)
{
    pd_counter_set(&gauge->active, active);
    pd_counter_set(&gauge->core, (uint64_t)core);
    pd_counter_set(&gauge->percent, percent);
    pd_counter_set(&gauge->measured_ns, now_ns);
}

/* A sleeping worker reports nothing. */
static uint64_t load_of(const pd_load_gauge *gauge, uint64_t now_ns)
{
    return now_ns < pd_counter_read(&gauge->measured_ns) + 5 * PD_LOAD_PERIOD_NS ? pd_counter_read(&gauge->percent) : 0;
}

bool pd_balance_shares_core(const pd_load_gauge gauges[], size_t own, uint64_t now_ns)
{
    for (size_t other = 0; other < own && load_of(&gauges[own], now_ns) >= AT_WORK_PERCENT; other++)
        if (load_of(&gauges[other], now_ns) >= AT_WORK_PERCENT &&
            pd_counter_read(&gauges[other].core) == pd_counter_read(&gauges[own].core))
            return true;
    return false;
}

size_t pd_balance_place(const pd_load_gauge gauges[], size_t count, uint64_t now_ns)
{
    size_t lightest = 0;

    for (size_t i = 0; i < count; i++) {
        if (load_of(&gauges[i], now_ns) < ROOMY_PERCENT)
            return i;
        if (load_of(&gauges[i], now_ns) < load_of(&gauges[lightest], now_ns))
            lightest = i;
    }
    return lightest;
}

static size_t least_active(const pd_load_gauge gauges[], size_t count)
{
    size_t least = 0;

    for (size_t i = 1; i < count; i++)
        if (pd_counter_read(&gauges[i].active) < pd_counter_read(&gauges[least].active))
            least = i;
    return least;
}

size_t pd_balance_shed(const pd_load_gauge gauges[], size_t count, size_t own, uint64_t now_ns, size_t *target)
{
    uint64_t ours = load_of(&gauges[own], now_ns), active = pd_counter_read(&gauges[own].active);

    if (ours < CROWDED_PERCENT)
        return 0;
    *target = pd_balance_place(gauges, count, now_ns);

    uint64_t theirs = load_of(&gauges[*target], now_ns);
    if (theirs < ROOMY_PERCENT)
        return active * (ours - theirs) / (2 * ours);

    /* All are busy, so the longest queue sets the tail. Going half of the way keeps connections from swinging. */
    *target = least_active(gauges, count);
    return (active - PD_MIN(active, pd_counter_read(&gauges[*target].active))) / 4;
}
