/* What a run measured, in fixed memory. The results of threads and of machines merge alike.
 *
 * Threads: a result belongs to one thread at a time. */
#ifndef LOAD_RESULT_H
#define LOAD_RESULT_H

#include "common/error.h"
#include "loadtest/timeline.h"

/* The five parts of a successful request add up to its latency. */
typedef enum {
    LOAD_LATENCY,   /* of every request; a failed one counts as at least the time-out */
    LOAD_GENERATOR, /* due, and there was room, but we had not sent it yet */
    LOAD_BACKLOG,   /* due, but no connection had room */
    LOAD_CARRIER,   /* the round trip, less the next two */
    LOAD_QUEUE,
    LOAD_COMPUTE,
    LOAD_BATCH_ROWS, /* of the batch that each request was in */
    LOAD_MEASURES,
    LOAD_FIRST_PART = LOAD_GENERATOR,
    LOAD_LAST_PART = LOAD_COMPUTE,
} load_measure;

extern const char *const load_measure_names[LOAD_MEASURES];

typedef enum {
    LOAD_UNSENT, /* still not sent a whole time-out after it was due */
    LOAD_TIMED_OUT,
    LOAD_OVERLOADED,
    LOAD_UNAVAILABLE,
    LOAD_BAD_INPUT,
    LOAD_UNKNOWN_MODEL,
    LOAD_DENIED,
    LOAD_BAD_EPISODE,
    LOAD_OTHER,
    LOAD_CAUSES,
} load_cause;

extern const char *const load_cause_names[LOAD_CAUSES];

load_cause load_cause_of(pd_code code);

/* One line that is safe to print on a terminal. */
typedef struct {
    char text[sizeof(pd_error)];
} load_line;

void load_line_set(load_line *line, const char *text);

typedef struct {
    uint64_t count;
    load_line example; /* the first one's message */
} load_failures;

/* Starts as zeros. It takes over a megabyte. */
typedef struct {
    load_line model, address;
    uint64_t connections, threads, in_flight, rows, think_ns, duration_ns;
    double rate; /* 0 for a closed loop */
    bool poisson, interrupted;

    uint64_t delivered; /* successful replies that came within the duration */
    uint64_t cpu_ns;    /* that the generator used, polling included */
    uint64_t busy_ns;   /* that it spent sending, receiving and counting */
    double busiest;     /* the largest share of its time that any thread was busy */
    load_failures failures[LOAD_CAUSES];
    pd_histogram measures[LOAD_MEASURES];
    load_timeline timeline;
} load_result;

/* Adds a run that went on at the same time. Fails unless both have the same model, rows and kind of loop. */
bool load_result_merge(load_result *into, const load_result *from, pd_error *err);

/* The failed ones included. */
uint64_t load_result_requests(const load_result *result);
uint64_t load_result_errors(const load_result *result);

/* Successful replies a second. */
double load_result_throughput(const load_result *result);

/* Rows in a run of the model; 0 if the daemon did not say. */
double load_result_mean_batch(const load_result *result);

/* A total of the generator's, such as cpu_ns, for each request. */
double load_result_per_request(const load_result *result, uint64_t total);

/* Why the figures say more about the generator than about the daemon; NULL if they do not. */
const char *load_result_generator_limit(const load_result *result);

typedef struct {
    const char *key, *label;
    double percent;
} load_percentile;

/* Those that reports show. */
enum { LOAD_P50, LOAD_P90, LOAD_P99, LOAD_P999, LOAD_MAX, LOAD_PERCENTILES };
extern const load_percentile load_percentiles[LOAD_PERCENTILES];

#endif
