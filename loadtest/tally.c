#include "loadtest/tally.h"

#include "common/clock.h"

void load_tally_init(load_tally *tally, uint64_t start_ns, uint64_t duration_ns, uint64_t timeout_ns)
{
    tally->start_ns = start_ns;
    tally->end_ns = start_ns + duration_ns;
    tally->timeout_ns = timeout_ns;
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * PD_SECOND + (uint64_t)used.tv_nsec;
}

void load_tally_next_phase(load_tally *tally, uint64_t now_ns)
{
    load_result *result = &tally->result;

    if (++tally->phase == LOAD_MEASURING) {
        tally->started_ns = now_ns;
        tally->started_cpu_ns = thread_cpu_ns();
        tally->idle_ns = 0;
        return;
    }

    uint64_t elapsed_ns = now_ns - tally->started_ns;
    result->duration_ns = tally->end_ns - tally->start_ns;
    result->cpu_ns = thread_cpu_ns() - tally->started_cpu_ns;
    result->busiest = elapsed_ns ? 1 - (double)tally->idle_ns / (double)elapsed_ns : 0;
    result->busy_ns = PD_MIN(elapsed_ns - tally->idle_ns, result->cpu_ns); /* the first counts time off the core */
}

void load_tally_interrupt(load_tally *tally, uint64_t now_ns)
{
    if (now_ns >= tally->end_ns)
        return;
    tally->result.interrupted = true;
    tally->start_ns = PD_MIN(tally->start_ns, now_ns);
    tally->end_ns = now_ns;
}

/* There is one writer, so it needs no locked instruction. */
static void add_to(_Atomic uint64_t *total, uint64_t amount)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount, memory_order_relaxed);
}

static void record_latency(load_tally *tally, uint64_t due_ns, uint64_t latency_ns)
{
    pd_histogram_record(&tally->result.measures[LOAD_LATENCY], latency_ns);
    load_timeline_record(&tally->result.timeline, PD_MAX(due_ns, tally->start_ns) - tally->start_ns, latency_ns);
}

static void record_daemon_times(pd_histogram measures[], uint64_t round_trip_ns, const pd_result *reply)
{
    /* Another machine's clock may run a little faster than ours. */
    uint64_t inside_ns = PD_MIN(reply->queue_ns + reply->compute_ns, round_trip_ns);

    pd_histogram_record(&measures[LOAD_CARRIER], round_trip_ns - inside_ns);
    pd_histogram_record(&measures[LOAD_QUEUE], reply->queue_ns);
    pd_histogram_record(&measures[LOAD_COMPUTE], reply->compute_ns);
    pd_histogram_record(&measures[LOAD_BATCH_ROWS], reply->batch_rows);
}

void load_tally_reply(load_tally *tally, const load_times *times, const pd_result *reply, uint64_t now_ns)
{
    load_result *result = &tally->result;

    add_to(&tally->progress.replies, 1);
    add_to(&tally->progress.latency_ns, now_ns - times->due_ns);
    if (now_ns < tally->start_ns)
        return;
    result->delivered += now_ns < tally->end_ns;
    record_latency(tally, times->due_ns, now_ns - times->due_ns);
    if (result->rate > 0) {
        pd_histogram_record(&result->measures[LOAD_BACKLOG], times->ready_ns - times->due_ns);
        pd_histogram_record(&result->measures[LOAD_GENERATOR], times->sent_ns - times->ready_ns);
    }
    if (reply->batch_rows)
        record_daemon_times(result->measures, now_ns - times->sent_ns, reply);
}

void load_tally_failure(load_tally *tally, uint64_t due_ns, load_cause cause, const char *message, uint64_t now_ns)
{
    load_failures *failures = &tally->result.failures[cause];

    add_to(&tally->progress.errors, 1);
    if (now_ns < tally->start_ns)
        return;
    if (failures->count++ == 0)
        load_line_set(&failures->example, message);

    /* A refusal is quick, and must not pass for a quick answer. */
    record_latency(tally, due_ns, PD_MAX(now_ns - due_ns, tally->timeout_ns));
}
