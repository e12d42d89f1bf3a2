#include "serve/backlog.h"

#include <utlist.h>

#include "common/clock.h"

/* The rest of a deadline is for the way there and back, and for the forecast's error. */
#define PART_TO_SPEND 0.7

enum {
    ALWAYS_IN_LINE = 2, /* jobs of one caller, so that a large one never holds up its next */
    RUNS_REMEMBERED = 64,
    PREFETCH_DISTANCE = 8, /* held jobs; so many are released in the time that memory takes to answer */
};

static pd_caller_lane *own_of(const pd_job *job)
{
    return &job->caller->lanes[job->lane];
}

/* While a batch has room, a job takes nobody's place in it. */
static bool exceeds_turn(const pd_job *job)
{
    const pd_caller_lane *own = own_of(job);
    const pd_backlog *backlog = job->backlog;

    return own->jobs_in_line >= ALWAYS_IN_LINE && own->in_line >= backlog->full && backlog->in_line >= backlog->full;
}

static bool must_be_held(const pd_job *job)
{
    return exceeds_turn(job) || (own_of(job)->held && job->backlog->held > 0);
}

/* The samples that will be computed until the job is answered. */
static double samples_ahead(const pd_job *job)
{
    const pd_caller_lane *own = own_of(job);
    const pd_backlog *backlog = job->backlog;
    double others = (double)backlog->in_line;

    if (must_be_held(job)) /* each of its caller's turns takes the whole line */
        others *= 1 + (double)own->held_samples / (double)PD_MAX(own->in_line, 1);
    else if (backlog->slice > 0) /* however large, each of the others gets no more slices than this one */
        others = PD_MIN(others, (double)backlog->jobs_in_line * (double)pd_round_up(job->samples, backlog->slice));
    return others + (double)job->samples;
}

static double forecast_ns(const pd_job *job)
{
    const pd_backlog *backlog = job->backlog;
    double samples = samples_ahead(job), batches = 1 + samples / (double)backlog->full;

    /* The longest run is left out, so that one stall of the machine refuses nobody. */
    return (samples + batches * backlog->run_cost) * (backlog->elapsed_ns - backlog->longest_ns) / backlog->work;
}

bool pd_backlog_admits(const pd_job *job, pd_error *err)
{
    static const pd_error too_late = {PD_OVERLOADED, "the model's queue is too long for the deadline; try again later"};
    const pd_backlog *backlog = job->backlog;

    if (job->deadline_ns == PD_NEVER || backlog->in_line == 0 || backlog->runs == 0 ||
        forecast_ns(job) <= PART_TO_SPEND * (double)(job->deadline_ns - job->received_ns))
        return true;
    *err = too_late;
    return false;
}

static void join_line(const pd_job *job)
{
    pd_caller_lane *own = own_of(job);

    own->jobs_in_line++;
    own->in_line += job->samples;
    job->backlog->jobs_in_line++;
    job->backlog->in_line += job->samples;
}

static void hold(pd_job *job)
{
    pd_caller_lane *own = own_of(job);
    pd_job *earlier = job;

    DL_APPEND(own->held, job);
    own->held_samples += job->samples;
    job->backlog->held++;

    job->held_later = NULL;
    for (int i = 0; i < PREFETCH_DISTANCE && earlier != own->held; i++)
        earlier = earlier->prev;
    earlier->held_later = job;
}

bool pd_backlog_add(pd_job *job)
{
    pd_backlog *backlog = job->backlog;

    if (backlog->in_line == 0 && backlog->held == 0) {
        backlog->runs = 0;
        backlog->ended_ns = job->received_ns;
    }
    if (!must_be_held(job)) {
        join_line(job);
        return true;
    }
    hold(job);
    return false;
}

void pd_backlog_note_run(pd_backlog *backlog, size_t samples, uint64_t ended_ns)
{
    if (backlog->in_line == samples && backlog->held == 0)
        return; /* the line ends here, and its pace with it */

    double took_ns = ended_ns > backlog->ended_ns ? (double)(ended_ns - backlog->ended_ns) : 0;
    if (backlog->runs == 0)
        backlog->work = backlog->elapsed_ns = backlog->longest_ns = 0;
    if (++backlog->runs == RUNS_REMEMBERED) {
        backlog->runs /= 2;
        backlog->work /= 2;
        backlog->elapsed_ns /= 2;
        backlog->longest_ns /= 2;
    }
    backlog->work += (double)samples + backlog->run_cost;
    backlog->elapsed_ns += took_ns;
    backlog->longest_ns = PD_MAX(backlog->longest_ns, took_ns);
    backlog->ended_ns = PD_MAX(backlog->ended_ns, ended_ns);
}

void pd_backlog_remove(const pd_job *job)
{
    pd_caller_lane *own = own_of(job);

    own->jobs_in_line--;
    own->in_line -= job->samples;
    job->backlog->jobs_in_line--;
    job->backlog->in_line -= job->samples;
}

pd_job *pd_backlog_release(pd_caller_lane *own)
{
    pd_job *job = own->held;

    if (!job || exceeds_turn(job))
        return NULL;
    DL_DELETE(own->held, job);
    pd_job_prefetch(job->held_later);
    own->held_samples -= job->samples;
    job->backlog->held--;
    join_line(job);
    return job;
}
