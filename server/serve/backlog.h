/* Decides which jobs join the line for a plan, so that overload harms only those who cause it.
 *
 * A caller has about one batch in line at a time. Its further jobs are held
 * back, and join as those end, so callers take turns. A job that would be
 * answered too late is refused at once, by the pace at which the line has moved
 * since it was last empty; otherwise every job would wait out its deadline.
 *
 * Threads: a backlog belongs to one worker. It reads no clock. */
#ifndef PD_BACKLOG_H
#define PD_BACKLOG_H

#include "serve/job.h"

/* The unfinished jobs of one plan in one lane. Starts as zeros, with the first three members set as they apply. */
struct pd_backlog {
    size_t full;     /* the samples that make a batch */
    double run_cost; /* the fixed part of a batch's time, in samples */
    size_t slice;    /* if jobs are not batched but take turns: the samples in a turn */

    size_t in_line; /* samples, those being computed included */
    size_t jobs_in_line, held;

    /* The latest runs, with no idle time between them. Work is in samples. */
    unsigned runs;
    double work, elapsed_ns, longest_ns;
    uint64_t ended_ns;
};

/* The functions below use the job's `backlog` and `lane`. */

/* False, with the reason, if the job would miss its deadline. */
bool pd_backlog_admits(const pd_job *job, pd_error *err);

/* True if it is to join the line now; otherwise pd_backlog_release() returns it later. */
bool pd_backlog_add(pd_job *job);

/* For a batch or a slice, before its jobs are removed. */
void pd_backlog_note_run(pd_backlog *backlog, size_t samples, uint64_t ended_ns);

/* For a job that was in line. Call pd_backlog_release() afterwards, until that returns NULL. */
void pd_backlog_remove(const pd_job *job);

/* A job that was held back and is to join the line now. */
pd_job *pd_backlog_release(pd_caller_lane *own);

#endif
