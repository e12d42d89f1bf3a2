#include "serve/task.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/clock.h"
#include "serve/memory.h"

#define SLICE_NS (500 * PD_MICROSECOND)
#define WORTH_SHARING_NS (1 * PD_MILLISECOND) /* well above the cost of waking the helpers */
#define SLICE_INPUT_MAX (256 * PD_KIB)        /* loading a slice does not pause */
enum { SLICE_MAX = 256, AMORTISED = 16 };

typedef struct pd_task pd_task;

/* One runner's part in a task. */
struct pd_share {
    pd_task *task;
    pd_runner *runner;
    pd_mail invitation;
    pd_share *prev, *next;
};

struct pd_task {
    pd_job *job;
    pd_runner *owner;
    size_t samples, slice;
    size_t noted;                   /* samples, in its backlog */
    atomic_size_t claimed, settled; /* samples; claimed may overshoot */
    atomic_size_t references;       /* the shares, and the job until it ends */
    atomic_bool has_failed;
    pd_error failure;
    pd_mail ending;
    pd_share shares[];
};

static void release(pd_task *task)
{
    if (atomic_fetch_sub(&task->references, 1) == 1)
        free(task);
}

/* By its own worker, for the helpers' slices too. */
static void note_progress(pd_task *task, size_t settled, uint64_t now_ns)
{
    if (!task->has_failed)
        pd_backlog_note_run(task->job->backlog, settled - task->noted, now_ns);
    task->noted = settled;
}

static void end_job(pd_mail *ending)
{
    pd_task *task = PD_CONTAINER(ending, pd_task, ending);
    pd_job *job = task->job;
    uint64_t now_ns = pd_now_ns();

    if (job->began_ns) {
        job->compute_ns = now_ns - job->began_ns;
        job->batch_rows = job->samples;
        pd_jobs_count_times(job, job->began_ns, job->compute_ns, 1);
        pd_spread_record(&job->station->desk->tally->batch_rows, 1, job->samples, 1);
    }
    note_progress(task, task->samples, now_ns);
    pd_runner_finish(task->owner, job, now_ns, task->has_failed ? &task->failure : NULL);
    release(task);
}

static pd_portion claim(pd_task *task, size_t most)
{
    size_t first = atomic_fetch_add(&task->claimed, most);

    return (pd_portion){.first = first, .count = first < task->samples ? PD_MIN(most, task->samples - first) : 0};
}

static void settle(pd_task *task, const pd_runner *runner, size_t samples)
{
    const bool is_owner = runner == task->owner;
    const size_t total = task->samples, settled = atomic_fetch_add(&task->settled, samples) + samples;

    if (is_owner && settled < total)
        note_progress(task, settled, pd_now_ns());
    else if (is_owner)
        end_job(&task->ending);
    else if (settled == total)
        pd_mailbox_post(&task->owner->mailbox, &task->ending);
}

/* Returns the samples that nobody had claimed, which now count as settled. */
static size_t abandon(pd_task *task, const pd_error *failure)
{
    if (!atomic_exchange(&task->has_failed, true))
        task->failure = *failure;
    return claim(task, task->samples).count;
}

static uint8_t *arena_for(pd_runner *runner, size_t size, pd_error *err)
{
    if (size <= runner->lanes[PD_LARGE].arena.size)
        return runner->lanes[PD_LARGE].arena.data;
    if (size > runner->spare_arena.size) {
        pd_runner_trim(runner);
        pd_memory_map(size, &runner->spare_arena, err);
    }
    runner->has_used_spare_arena = true;
    return runner->spare_arena.data;
}

static bool compute_slice(pd_runner *runner, const pd_job *job, pd_portion slice, pd_error *err)
{
    const pd_plan_info *plan = job->station->info;
    uint8_t *arena = arena_for(runner, pd_run_size(plan, slice.count), err);

    if (!arena)
        return false;

    pd_run run = pd_run_in(plan, arena, slice.count);
    if (!pd_job_load(job, &run, slice, err) || !pd_runner_compute(runner, PD_LARGE, job->station, &run, err))
        return false;
    pd_job_store(job, &run, slice);
    return true;
}

/* False if none was left. */
static bool run_slice(pd_runner *runner, pd_task *task)
{
    pd_portion slice = claim(task, task->slice);
    uint64_t now_ns = pd_now_ns();
    pd_error err;

    if (slice.count == 0)
        return false;

    runner->lanes[PD_LARGE].resumed_ns = now_ns;

    bool ok = runner != task->owner || pd_job_is_wanted(task->job, now_ns, &err);
    if (ok && slice.first == 0)
        task->job->began_ns = now_ns;
    ok = ok && compute_slice(runner, task->job, slice, &err);
    settle(task, runner, slice.count + (ok ? 0 : abandon(task, &err)));
    return true;
}

static void leave(pd_runner *runner, pd_share *share)
{
    DL_DELETE(runner->shares, share);
    release(share->task);
}

bool pd_tasks_run_slice(pd_runner *runner, bool is_idle)
{
    pd_share *share, *next;

    DL_FOREACH_SAFE (runner->shares, share, next) {
        pd_task *task = share->task;
        if (atomic_load(&task->claimed) >= task->samples) {
            leave(runner, share);
        } else if (is_idle || task->owner == runner) {
            DL_DELETE(runner->shares, share);
            DL_APPEND(runner->shares, share);
            return run_slice(runner, task);
        }
    }
    return false;
}

void pd_tasks_leave_all(pd_runner *runner)
{
    pd_share *share, *next;

    DL_FOREACH_SAFE (runner->shares, share, next)
        leave(runner, share);
}

static void join(pd_mail *invitation)
{
    pd_share *share = PD_CONTAINER(invitation, pd_share, invitation);

    DL_APPEND(share->runner->shares, share);
}

static size_t choose_slice(const pd_plan_info *plan, size_t arena_size)
{
    size_t slice = PD_MAX(SLICE_NS, AMORTISED * plan->fixed_ns) / PD_MAX(plan->sample_ns, 1);
    size_t input_size = 1;

    for (size_t input = 0; input < plan->input_count; input++)
        input_size += plan->inputs[input].size;
    slice = PD_MIN(slice, PD_MIN((size_t)SLICE_MAX, SLICE_INPUT_MAX / input_size));
    return PD_MAX(PD_MIN(slice, pd_run_capacity(plan, arena_size)), 1);
}

bool pd_task_start(pd_runner *runner, pd_job *job, pd_error *err)
{
    const pd_crew *crew = runner->crew;
    const pd_plan_info *plan = job->station->info;
    size_t slice = choose_slice(plan, runner->lanes[PD_LARGE].arena.size);
    size_t sharers = job->samples * plan->sample_ns < WORTH_SHARING_NS ? 1 : pd_divide_up(job->samples, slice);

    sharers = PD_MIN(sharers, crew->helper_count + (runner->desks.worker >= crew->helper_count));

    pd_task *task = malloc(sizeof *task + sharers * sizeof *task->shares);
    if (!task)
        return pd_fail_memory(err);
    *task = (pd_task){.job = job,
                      .owner = runner,
                      .samples = job->samples,
                      .slice = slice,
                      .references = sharers + 1,
                      .ending.open = end_job};
    job->began_ns = 0;
    job->next = NULL;
    job->backlog->slice = slice;

    /* Connections fill the first workers, so the last ones are the likeliest to be idle. */
    for (size_t i = 1, worker = crew->helper_count - 1; i < sharers; i++, worker--) {
        worker -= crew->runners[worker] == runner;
        task->shares[i] = (pd_share){.task = task, .runner = crew->runners[worker], .invitation.open = join};
        pd_mailbox_post(&crew->runners[worker]->mailbox, &task->shares[i].invitation);
    }
    task->shares[0] = (pd_share){.task = task, .runner = runner};
    join(&task->shares[0].invitation);
    return true;
}
