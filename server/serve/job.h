/* One request's computation, and the moving of its samples to and from an arena. */
#ifndef PD_JOB_H
#define PD_JOB_H

#include "engine/plan.h"

typedef struct pd_backlog pd_backlog;
typedef struct pd_job pd_job;
typedef struct pd_plan_waiter pd_plan_waiter;
typedef struct pd_station pd_station;

/* Work runs in the first lane that it is short and small enough for. A run in
 * one lane pauses to serve the lanes before it, so it never holds them up. */
typedef enum { PD_QUICK, PD_MEDIUM, PD_LARGE, PD_LANES } pd_lane;

/* Where the samples of one of the plan's inputs or outputs lie, back to back, in a job's data. */
typedef struct {
    size_t offset;
    pd_dtype dtype; /* an input is converted from it */
    bool is_state;
} pd_route;

/* A caller's unfinished jobs in one lane, whatever their plans. See backlog.h. */
typedef struct {
    size_t jobs_in_line;
    size_t in_line, held_samples;
    pd_job *held;
} pd_caller_lane;

/* What is known of whoever sends jobs. Starts as {0}. */
typedef struct {
    size_t outstanding;
    uint64_t answered_ns; /* when its last job ended */
    bool is_prompt;       /* it last came back so soon that a batch could have waited for it */
    bool is_gone;         /* its jobs need not run */
    bool awaits_plan;     /* it has one waiter at a desk, and the rest here */
    pd_plan_waiter *later_waiters;
    pd_caller_lane lanes[PD_LANES];
} pd_caller;

struct pd_job {
    /* Set by whoever submits it. */
    pd_station *station;
    const pd_route *routes; /* the plan's inputs, then its outputs */
    const uint8_t *input;
    const uint8_t *state; /* of its episode, if any */
    uint8_t *output, *next_state;
    size_t samples;
    uint64_t received_ns, deadline_ns;
    pd_draw draw; /* of its first sample */
    pd_caller *caller;
    void (*done)(pd_job *job, const pd_error *failure); /* called once, on its worker; NULL for success */
    bool is_timed;

    /* The runner's. */
    bool came_alone; /* its caller had no other */
    pd_lane lane;
    pd_backlog *backlog;
    pd_job *prev, *next;
    const pd_job *held_later; /* to prefetch on its release */

    /* Set before done() if it is timed. */
    uint64_t began_ns, compute_ns;
    size_t batch_rows;
};

/* In a queue of thousands, a job has left the caches by its turn, and fetching it takes as long as a small model's row.
 * The bytes after it are its submitter's, which done() will need. Accepts NULL. */
__attribute__((always_inline)) static inline void pd_job_prefetch(const pd_job *job)
{
    if (job)
        pd_prefetch(job, 3 * sizeof *job);
}

/* Some of a job's samples, and their place among those of a run. */
typedef struct {
    size_t first, count, place;
} pd_portion;

/* The bytes of arena that a run needs, its draws included. */
size_t pd_run_size(const pd_plan_info *plan, size_t samples);

/* The most samples whose run fits in `size` bytes. */
size_t pd_run_capacity(const pd_plan_info *plan, size_t size);

pd_run pd_run_in(const pd_plan_info *plan, uint8_t *arena, size_t samples);

/* Fails if a value does not fit the input's type. */
bool pd_job_load(const pd_job *job, const pd_run *run, pd_portion portion, pd_error *err);

void pd_job_store(const pd_job *job, const pd_run *run, pd_portion portion);

/* Counts the times of a run, and of the list of jobs that it had, as those of `weight` runs. */
void pd_jobs_count_times(const pd_job *jobs, uint64_t began_ns, uint64_t compute_ns, unsigned weight);

/* False, with the reason, if it is no longer worth running. */
bool pd_job_is_wanted(const pd_job *job, uint64_t now_ns, pd_error *err);

#endif
