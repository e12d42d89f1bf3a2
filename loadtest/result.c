#include "loadtest/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

#define BUSY_LIMIT 0.9
#define LATE_LIMIT_NS (10 * PD_MICROSECOND) /* an interrupt makes any program this late */

const char *const load_measure_names[] = {
    [LOAD_LATENCY] = "latency",       [LOAD_GENERATOR] = "generator", [LOAD_BACKLOG] = "backlog",
    [LOAD_CARRIER] = "carrier",       [LOAD_QUEUE] = "queue",         [LOAD_COMPUTE] = "compute",
    [LOAD_BATCH_ROWS] = "batch_rows",
};

const char *const load_cause_names[] = {
    [LOAD_UNSENT] = "unsent",           [LOAD_TIMED_OUT] = "timed_out",     [LOAD_OVERLOADED] = "overloaded",
    [LOAD_UNAVAILABLE] = "unavailable", [LOAD_BAD_INPUT] = "bad_input",     [LOAD_UNKNOWN_MODEL] = "unknown_model",
    [LOAD_DENIED] = "denied",           [LOAD_BAD_EPISODE] = "bad_episode", [LOAD_OTHER] = "other",
};

const load_percentile load_percentiles[] = {
    {"p50", "p50", 50}, {"p90", "p90", 90}, {"p99", "p99", 99}, {"p999", "p99.9", 99.9}, {"max", "max", 100},
};

load_cause load_cause_of(pd_code code)
{
    static const pd_code codes[] = {
        [LOAD_TIMED_OUT] = PD_TIMED_OUT,         [LOAD_OVERLOADED] = PD_OVERLOADED,
        [LOAD_UNAVAILABLE] = PD_UNAVAILABLE,     [LOAD_BAD_INPUT] = PD_BAD_INPUT,
        [LOAD_UNKNOWN_MODEL] = PD_UNKNOWN_MODEL, [LOAD_DENIED] = PD_DENIED,
        [LOAD_BAD_EPISODE] = PD_BAD_EPISODE,
    };
    load_cause cause = LOAD_TIMED_OUT;

    while (cause < LOAD_OTHER && codes[cause] != code)
        cause++;
    return cause;
}

void load_line_set(load_line *line, const char *text)
{
    snprintf(line->text, sizeof line->text, "%s", text);
    pd_text_make_printable(line->text);
}

static bool check_alike(const load_result *a, const load_result *b, pd_error *err)
{
    if (strcmp(a->model.text, b->model.text) != 0)
        return pd_fail(err, PD_BAD_INPUT, "it measured model \"%s\", not \"%s\"", b->model.text, a->model.text);
    if (a->rows != b->rows)
        return pd_fail(err, PD_BAD_INPUT, "its requests had %" PRIu64 " rows, not %" PRIu64, b->rows, a->rows);
    if ((a->rate > 0) != (b->rate > 0))
        return pd_fail(err, PD_BAD_INPUT, "an open and a closed loop do not measure the same latency");
    return true;
}

static void merge_workload(load_result *into, const load_result *from)
{
    if (strcmp(into->address.text, from->address.text) != 0)
        load_line_set(&into->address, "several addresses");
    into->connections += from->connections;
    into->threads += from->threads;
    into->rate += from->rate;
    into->in_flight = PD_MAX(into->in_flight, from->in_flight);
    into->think_ns = PD_MAX(into->think_ns, from->think_ns);
    into->duration_ns = PD_MAX(into->duration_ns, from->duration_ns);
    into->poisson |= from->poisson;
    into->interrupted |= from->interrupted;
}

bool load_result_merge(load_result *into, const load_result *from, pd_error *err)
{
    if (into->threads == 0) {
        *into = *from;
        return true;
    }
    if (!check_alike(into, from, err))
        return false;
    merge_workload(into, from);
    into->delivered += from->delivered;
    into->cpu_ns += from->cpu_ns;
    into->busy_ns += from->busy_ns;
    into->busiest = PD_MAX(into->busiest, from->busiest);
    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++) {
        if (!into->failures[cause].count)
            into->failures[cause].example = from->failures[cause].example;
        into->failures[cause].count += from->failures[cause].count;
    }
    for (load_measure measure = 0; measure < LOAD_MEASURES; measure++)
        pd_histogram_merge(&into->measures[measure], &from->measures[measure]);
    load_timeline_merge(&into->timeline, &from->timeline);
    return true;
}

uint64_t load_result_requests(const load_result *result)
{
    return result->measures[LOAD_LATENCY].count;
}

uint64_t load_result_errors(const load_result *result)
{
    uint64_t errors = 0;

    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++)
        errors += result->failures[cause].count;
    return errors;
}

double load_result_throughput(const load_result *result)
{
    return result->duration_ns ? (double)result->delivered * PD_SECOND / (double)result->duration_ns : 0;
}

/* A batch is reported once by each request in it, so the plain mean would favour large ones. */
double load_result_mean_batch(const load_result *result)
{
    const pd_histogram *sizes = &result->measures[LOAD_BATCH_ROWS];
    double batches = 0;

    for (size_t bucket = 1; bucket < PD_HISTOGRAM_BUCKETS; bucket++)
        batches += (double)sizes->buckets[bucket] / (double)pd_histogram_bucket_low(bucket);
    return batches > 0 ? (double)sizes->count / batches : 0;
}

double load_result_per_request(const load_result *result, uint64_t total)
{
    return load_result_requests(result) ? (double)total / (double)load_result_requests(result) : 0;
}

const char *load_result_generator_limit(const load_result *result)
{
    uint64_t late_ns = pd_histogram_percentile(&result->measures[LOAD_GENERATOR], 99);

    if (result->busiest > BUSY_LIMIT)
        return "one of its threads hardly ever waited; give it more --threads, each with a core of its own";
    if (late_ns > LATE_LIMIT_NS && late_ns > pd_histogram_percentile(&result->measures[LOAD_LATENCY], 99) / 2)
        return "it sent requests late by more than half of the p99; give it a core of its own";
    return NULL;
}
