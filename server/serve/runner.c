#include "serve/runner.h"

#include <sys/random.h>
#include <utlist.h>

#include "common/clock.h"
#include "serve/memory.h"
#include "serve/task.h"

/* Between pauses a run gets as long as the last pause took, within these bounds. */
#define STRETCH_MIN_NS (15 * PD_MICROSECOND)
#define STRETCH_MAX_NS (60 * PD_MICROSECOND)

/* While pauses turn requests away and run none, they are spaced to take little from those that were accepted. */
#define OVERLOADED_STRETCH_MAX_NS (2 * PD_MILLISECOND)
#define LATELY_NS (50 * PD_MILLISECOND)
enum { OVERLOADED_STRETCH_IN_PAUSES = 15 };

/* Reading the clock would be a good part of runs this short, so when they come this often, only some are timed. */
#define SHORT_RUN_NS (2 * PD_MICROSECOND)
#define FREQUENT_RUN_NS (1 * PD_MILLISECOND)
enum { TIMED_ONE_IN = 17 }; /* a prime, so as not to keep in step with a round of simulators */

enum { INPUT_PREFETCHED = 4 * PD_CACHE_LINE }; /* the hardware follows a longer one by itself */

#define LONGEST_TURN_NS (50 * PD_MILLISECOND) /* of reading, and of quick batches */

static const size_t eighths_of_arena[PD_LANES] = {[PD_QUICK] = 1, [PD_MEDIUM] = 4, [PD_LARGE] = 3};

bool pd_runner_start(pd_runner *runner, const pd_runner_setup *setup, pd_error *err)
{
    uint8_t *arena = setup->arena.data;

    *runner = (pd_runner){
        .crew = setup->crew,
        .io = setup->io,
        .desks = {.loop = setup->loop, .worker = setup->worker, .max_plans = setup->max_plans},
    };
    for (pd_lane lane = PD_QUICK; lane < PD_LANES; lane++) {
        size_t size = setup->arena.size / 8 / PD_CACHE_LINE * PD_CACHE_LINE * eighths_of_arena[lane];
        runner->lanes[lane] = (pd_lane_state){.runner = runner, .lane = lane, .arena = {arena, size}};
        runner->desks.arena_sizes[lane] = size;
        arena += size;
    }
    if (getentropy(&runner->next_draw.seed, sizeof runner->next_draw.seed) != 0)
        return pd_fail_errno(err, "cannot seed the random operators");
    return pd_mailbox_open(&runner->mailbox, setup->loop, err);
}

void pd_runner_trim(pd_runner *runner)
{
    pd_memory_unmap(runner->spare_arena);
    runner->spare_arena = (pd_bytes){0};
}

void pd_runner_age(pd_runner *runner)
{
    if (!runner->has_used_spare_arena)
        pd_runner_trim(runner);
    runner->has_used_spare_arena = false;
}

void pd_runner_stop(pd_runner *runner)
{
    pd_tasks_leave_all(runner);
    pd_desks_clear(&runner->desks);
    pd_mailbox_close(&runner->mailbox);
    pd_runner_trim(runner);
}

/* ---- Taking jobs ---- */

static void answer(pd_runner *runner, pd_job *job, uint64_t now_ns, const pd_error *failure)
{
    pd_station *station = job->station;
    pd_tally *tally = station->desk->tally;

    pd_counter_subtract(&tally->queued, 1);
    if (failure) {
        pd_tally_count_failure(tally, failure->code);
    } else {
        pd_counter_add(&tally->successes, 1);
        pd_counter_add(&tally->rows, job->samples);
    }
    station->desk->lone_requests -= job->came_alone;
    runner->waiting_callers -= --job->caller->outstanding == 0;
    job->caller->answered_ns = now_ns;
    job->done(job, failure);
    pd_station_release(station);
}

/* Puts a job in line. If that fails, it is answered. */
static void start(pd_runner *runner, pd_job *job)
{
    pd_error err;

    if (job->lane < PD_LARGE) {
        pd_batcher *batcher = &job->station->batchers[job->lane];
        if (!batcher->jobs)
            DL_APPEND(runner->lanes[job->lane].batchers, batcher);
        pd_batcher_add(batcher, job);
    } else if (!pd_task_start(runner, job, &err)) {
        pd_backlog_remove(job);
        answer(runner, job, job->received_ns, &err);
    }
}

void pd_runner_finish(pd_runner *runner, pd_job *job, uint64_t now_ns, const pd_error *failure)
{
    pd_caller_lane *own = &job->caller->lanes[job->lane];

    pd_backlog_remove(job);
    for (pd_job *next; own->held && (next = pd_backlog_release(own));)
        start(runner, next);
    answer(runner, job, now_ns, failure);
}

bool pd_runner_submit(pd_runner *runner, pd_job *job, pd_error *err)
{
    pd_station *station = job->station;

    job->lane = PD_QUICK;
    while (job->lane < PD_LARGE && job->samples > station->job_limits[job->lane])
        job->lane++;
    job->backlog = &station->backlogs[job->lane];
    if (!pd_desk_has_room(station->desk, job->caller, err) || !pd_backlog_admits(job, err))
        return false;

    pd_station_retain(station);
    pd_counter_add(&station->desk->tally->queued, 1);
    job->came_alone = job->caller->outstanding++ == 0;
    station->desk->lone_requests += job->came_alone;
    runner->waiting_callers += job->came_alone;
    if (job->samples == 0)
        answer(runner, job, job->received_ns, NULL);
    else if (pd_backlog_add(job))
        start(runner, job);
    return true;
}

/* ---- Running batches ---- */

static bool run_lanes_before(pd_runner *runner, pd_lane end, uint64_t now_ns);

static uint64_t stretch_after(const pd_runner *runner, uint64_t pause_ns, uint64_t now_ns)
{
    if (now_ns < runner->refused_ns + LATELY_NS && now_ns >= runner->quick_work_ns + LATELY_NS &&
        !runner->has_unread_input)
        return PD_MIN(OVERLOADED_STRETCH_IN_PAUSES * pause_ns, OVERLOADED_STRETCH_MAX_NS);
    return PD_MIN(pause_ns, STRETCH_MAX_NS);
}

static void pause_run(void *context)
{
    pd_lane_state *lane = context;
    pd_runner *runner = lane->runner;
    uint64_t now_ns = pd_now_ns(), refusals = runner->tally.errors[PD_OVERLOADED];
    bool may_be_long = now_ns >= lane->next_long_pause_ns;

    if (now_ns < lane->next_pause_ns)
        return;
    runner->computing_ns += now_ns - lane->resumed_ns; /* as it goes, since a run may outlast many periods */
    runner->has_unread_input = false;
    runner->io.read(runner->io.context, now_ns);
    if (runner->tally.errors[PD_OVERLOADED] > refusals)
        runner->refused_ns = now_ns;
    if (run_lanes_before(runner, may_be_long ? lane->lane : PD_MEDIUM, now_ns))
        runner->quick_work_ns = now_ns;
    runner->io.flush(runner->io.context);
    lane->resumed_ns = pd_now_ns();

    uint64_t pause_ns = lane->resumed_ns - now_ns;
    uint64_t stretch_ns = stretch_after(runner, pause_ns, now_ns);
    lane->next_pause_ns = lane->resumed_ns + PD_MAX(stretch_ns, STRETCH_MIN_NS);
    if (may_be_long) /* so that medium batches leave a large job a quarter of the time */
        lane->next_long_pause_ns = lane->resumed_ns + pause_ns / 3;
}

bool pd_runner_compute(pd_runner *runner, pd_lane lane, const pd_station *station, pd_run *run, pd_error *err)
{
    if (lane != PD_QUICK) {
        run->pause = pause_run;
        run->context = &runner->lanes[lane];
    }
    return pd_plan_run(station->plan, run, err);
}

static bool compute_batch(pd_lane_state *lane, pd_job *batch, size_t samples, pd_error *err)
{
    pd_run run = pd_run_in(batch->station->info, lane->arena.data, samples);
    size_t place = 0;

    for (const pd_job *job = batch; job; place += job->samples, job = job->next)
        if (!pd_job_load(job, &run, (pd_portion){0, job->samples, place}, err))
            return false;
    if (!pd_runner_compute(lane->runner, lane->lane, batch->station, &run, err))
        return false;
    place = 0;
    for (const pd_job *job = batch; job; place += job->samples, job = job->next)
        pd_job_store(job, &run, (pd_portion){0, job->samples, place});
    return true;
}

/* How many runs this one's times stand for; 0 if it goes untimed. */
static unsigned weigh_run(pd_station *station, size_t samples, bool must_be_timed, uint64_t now_ns)
{
    bool is_frequent = now_ns < station->ran_ns + FREQUENT_RUN_NS;

    station->ran_ns = now_ns;
    if (must_be_timed || !is_frequent || station->info->fixed_ns + samples * station->info->sample_ns >= SHORT_RUN_NS)
        return 1;
    if (++station->untimed_runs < TIMED_ONE_IN)
        return 0;
    station->untimed_runs = 0;
    return TIMED_ONE_IN;
}

/* Takes one step along the line, so that the next batch arrives in the cache while this one is answered. */
static const pd_job *prefetch_line(const pd_job *coming)
{
    if (!coming)
        return NULL;
    pd_prefetch(coming->input, INPUT_PREFETCHED);
    pd_job_prefetch(coming->next);
    return coming->next;
}

static void run_batch(pd_lane_state *lane, pd_job *batch, uint64_t now_ns);

/* One job's bad data must not fail the others. */
static void run_each_alone(pd_lane_state *lane, pd_job *batch, uint64_t now_ns)
{
    pd_job *job, *next;

    DL_FOREACH_SAFE (batch, job, next) {
        job->next = NULL;
        run_batch(lane, job, now_ns);
    }
}

static void run_batch(pd_lane_state *lane, pd_job *batch, uint64_t now_ns)
{
    pd_station *station = batch->station;
    size_t samples = 0;
    bool is_timed = false;
    pd_job *job, *next;
    pd_error err;

    DL_FOREACH (batch, job) {
        samples += job->samples;
        is_timed |= job->is_timed;
    }

    unsigned weight = weigh_run(station, samples, is_timed, now_ns);
    uint64_t began_ns = lane->resumed_ns = weight > 0 ? pd_now_ns() : now_ns;
    bool ok = compute_batch(lane, batch, samples, &err);
    if (!ok && batch->next) {
        run_each_alone(lane, batch, now_ns);
        return;
    }
    if (weight > 0) {
        station->measured_ns = pd_now_ns() - began_ns;
        pd_jobs_count_times(batch, began_ns, station->measured_ns, weight);
    }
    pd_spread_record(&station->desk->tally->batch_rows, 1, samples, 1);

    uint64_t ended_ns = began_ns + station->measured_ns;
    lane->runner->computing_ns += ended_ns - PD_MIN(lane->resumed_ns, ended_ns);
    pd_backlog_note_run(batch->backlog, samples, ended_ns);

    pd_batcher *batcher = &station->batchers[lane->lane];
    const pd_job *coming = batcher->jobs;
    DL_FOREACH_SAFE (batch, job, next) {
        coming = prefetch_line(coming);
        pd_job_prefetch(next);
        job->began_ns = began_ns;
        job->compute_ns = ended_ns - began_ns;
        job->batch_rows = samples;
        pd_batcher_answered(batcher, job, ended_ns);
        pd_runner_finish(lane->runner, job, ended_ns, ok ? NULL : &err);
    }
}

/* The turn's time will do for a deadline that is far off. */
static uint64_t time_for(const pd_job *job, uint64_t turn_began_ns)
{
    return job->deadline_ns > turn_began_ns + LONGEST_TURN_NS ? turn_began_ns : pd_now_ns();
}

static pd_job *drop_unwanted(pd_runner *runner, pd_job *batch, uint64_t now_ns)
{
    pd_job *job, *next;
    pd_error err;

    DL_FOREACH_SAFE (batch, job, next) {
        if (!pd_job_is_wanted(job, time_for(job, now_ns), &err)) {
            DL_DELETE(batch, job);
            pd_runner_finish(runner, job, now_ns, &err);
        }
    }
    return batch;
}

/* Runs one batch of the first batcher that is due, which then goes to the back. */
static bool run_next_batch(pd_lane_state *lane, uint64_t now_ns)
{
    pd_batcher *batcher = lane->batchers;

    while (batcher && now_ns < pd_batcher_due_ns(batcher) && !lane->runner->is_draining)
        batcher = batcher->next;
    if (!batcher)
        return false;

    pd_job *batch = pd_batcher_take(batcher);
    DL_DELETE(lane->batchers, batcher);
    if (batcher->jobs)
        DL_APPEND(lane->batchers, batcher);
    batch = drop_unwanted(lane->runner, batch, now_ns);
    if (batch)
        run_batch(lane, batch, now_ns);
    lane->runner->io.flush(lane->runner->io.context);
    return true;
}

/* A turn is one batch of each quick batcher, and one medium batch, which reads as it goes. */
static bool run_lanes_before(pd_runner *runner, pd_lane end, uint64_t now_ns)
{
    const pd_batcher *batcher;
    size_t waiting, ran = 0;

    DL_COUNT(runner->lanes[PD_QUICK].batchers, batcher, waiting);
    while (ran < waiting && run_next_batch(&runner->lanes[PD_QUICK], now_ns))
        ran++;
    return (end > PD_MEDIUM && run_next_batch(&runner->lanes[PD_MEDIUM], now_ns)) || ran > 0;
}

bool pd_runner_run(pd_runner *runner, uint64_t now_ns, bool is_idle)
{
    bool ran = run_lanes_before(runner, PD_LARGE, now_ns);

    return (runner->shares && pd_tasks_run_slice(runner, is_idle && !ran)) || ran;
}

uint64_t pd_runner_due_ns(const pd_runner *runner)
{
    uint64_t due_ns = runner->shares ? 0 : PD_NEVER;
    const pd_batcher *batcher;

    for (pd_lane lane = PD_QUICK; lane < PD_LARGE; lane++)
        DL_FOREACH (runner->lanes[lane].batchers, batcher)
            due_ns = PD_MIN(due_ns, runner->is_draining ? 0 : pd_batcher_due_ns(batcher));
    return due_ns;
}
