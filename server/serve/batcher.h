/* Gathers the jobs of one plan into batches, and decides when a batch is worth running.
 *
 * The window is a ceiling. Under the adaptive policy a batch waits only for
 * callers that were just answered and tend to come straight back, and no longer
 * than their company would save. So a lone caller never waits.
 *
 * Threads: a batcher belongs to one worker. It reads no clock. */
#ifndef PD_BATCHER_H
#define PD_BATCHER_H

#include "serve/job.h"

typedef enum { PD_BATCH_ADAPTIVE, PD_BATCH_FIXED } pd_batch_policy;

typedef struct {
    pd_batch_policy policy;
    uint64_t window_ns;
    size_t max_batch; /* in rows */
    size_t max_queue; /* in requests, on each worker */
} pd_batching;

typedef struct pd_batcher {
    bool always_waits;
    uint64_t window_ns, patience_ns;
    size_t full;   /* the samples that make a full batch */
    size_t enough; /* the samples past which waiting for more does not pay */

    pd_job *jobs;
    size_t samples;
    bool is_urgent;  /* a deadline leaves no time for the window */
    size_t expected; /* prompt callers that have not come back yet */
    uint64_t expected_until_ns;

    struct pd_batcher *prev, *next; /* among its lane's batchers that have jobs */
} pd_batcher;

/* `capacity` is the most samples that a run may have. */
void pd_batcher_init(pd_batcher *batcher, const pd_batching *batching, const pd_plan_info *plan, size_t capacity);

/* The job must have at most `capacity` samples. */
void pd_batcher_add(pd_batcher *batcher, pd_job *job);

/* When the jobs that it has should run. */
uint64_t pd_batcher_due_ns(const pd_batcher *batcher);

/* Takes the oldest jobs, as a list: at least one, and more while they fit a batch. */
pd_job *pd_batcher_take(pd_batcher *batcher);

/* Notes that a job which it handed out is about to be answered. */
void pd_batcher_answered(pd_batcher *batcher, const pd_job *job, uint64_t now_ns);

#endif
