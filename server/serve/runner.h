/* Decides what one worker computes next, and computes it.
 *
 * Short jobs are batched. Longer runs pause every few tens of microseconds to
 * read requests and serve the shorter lanes, each of which has an arena of its
 * own, so no request waits behind a much heavier one.
 *
 * Threads: a runner belongs to its worker; others reach it through its mailbox. */
#ifndef PD_RUNNER_H
#define PD_RUNNER_H

#include "serve/desk.h"
#include "serve/mailbox.h"

typedef struct pd_runner pd_runner;
typedef struct pd_share pd_share;

/* All the workers' runners. Fixed once they have started. */
typedef struct {
    size_t count;
    pd_runner **runners;
    size_t helper_count; /* the first so many take slices of the others' large jobs */
} pd_crew;

/* How a runner keeps its worker's connections going while it computes. */
typedef struct {
    void (*read)(void *context, uint64_t now_ns);
    void (*flush)(void *context);
    void *context;
} pd_runner_io;

typedef struct {
    pd_runner *runner;
    pd_lane lane;
    pd_bytes arena;
    pd_batcher *batchers; /* those that have jobs, next in turn first */
    uint64_t resumed_ns, next_pause_ns, next_long_pause_ns;
} pd_lane_state;

struct pd_runner {
    const pd_crew *crew;
    pd_runner_io io;
    pd_desks desks;
    pd_lane_state lanes[PD_LANES];
    pd_bytes spare_arena;      /* for a sample that outgrows the large lane's */
    bool has_used_spare_arena; /* since pd_runner_age() */
    pd_share *shares;          /* of large jobs, next in turn first */
    pd_draw next_draw;
    uint64_t quick_work_ns, refused_ns; /* when a pause last ran a batch, and last refused a request */
    bool has_unread_input;              /* set by whoever reads for it, if a turn was not enough */
    size_t waiting_callers;             /* those that have a job here */
    uint64_t computing_ns;              /* its worker may reset it */
    bool is_draining;                   /* no batch waits */
    pd_worker_tally tally;
    pd_mailbox mailbox;
};

typedef struct {
    const pd_crew *crew;
    size_t worker;
    uv_loop_t *loop;
    pd_runner_io io;
    pd_bytes arena; /* borrowed, and divided among the lanes */
    size_t max_plans;
} pd_runner_setup;

bool pd_runner_start(pd_runner *runner, const pd_runner_setup *setup, pd_error *err);

/* A stream of random numbers that no other job has. */
static inline pd_draw pd_runner_fresh_draw(pd_runner *runner)
{
    runner->next_draw.step++;
    return runner->next_draw;
}

/* On success, job->done() will be called, perhaps at once. */
bool pd_runner_submit(pd_runner *runner, pd_job *job, pd_error *err);

/* Runs the batches that are due and a slice of a large job. True if there was any. */
bool pd_runner_run(pd_runner *runner, uint64_t now_ns, bool is_idle);

/* When pd_runner_run() next has something to do, if no job comes. */
uint64_t pd_runner_due_ns(const pd_runner *runner);

/* Gives back the memory that an outsize sample took. Not during a run. */
void pd_runner_trim(pd_runner *runner);

/* The same, unless such a sample has come since the last call. */
void pd_runner_age(pd_runner *runner);

/* Every job must have ended. The loop must then run until it is empty. */
void pd_runner_stop(pd_runner *runner);

/* ---- For large jobs ---- */

/* Runs in a lane, with pauses if it is not the first. */
bool pd_runner_compute(pd_runner *runner, pd_lane lane, const pd_station *station, pd_run *run, pd_error *err);

/* Counts the job and hands it back. */
void pd_runner_finish(pd_runner *runner, pd_job *job, uint64_t now_ns, const pd_error *failure);

#endif
