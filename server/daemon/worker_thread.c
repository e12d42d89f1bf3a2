/* Starts, configures and stops a worker. */
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/worker_private.h"
#include "serve/memory.h"

#define SCRATCH_SIZE (PD_MAX_PORTS * PD_KIB)

/* What a thread that is starting borrows from the one that waits for it. */
typedef struct {
    pd_worker *worker;
    const pd_settings *settings;
    pd_error *err;
    bool ok;
    uv_sem_t is_over;
} pd_launch;

static void free_block(uv_work_t *work)
{
    free(work->data);
}

static void free_work(uv_work_t *work, int status)
{
    free(work);
}

static void discard(void *memory, void *loop)
{
    uv_work_t *work = malloc(sizeof *work);

    if (work) {
        work->data = memory;
        uv_queue_work(loop, work, free_block, free_work);
    } else {
        free(memory);
    }
}

static bool pin(int cpu, pd_error *err)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0)
        return pd_fail(err, PD_BAD_SETTING, "cannot pin a worker to core %d: it does not exist, or is not ours to use",
                       cpu);
    return true;
}

static bool is_for_http(const pd_worker *worker)
{
    return worker->index == worker->team->count;
}

static bool take_core_and_memory(pd_worker *worker, const pd_settings *settings, pd_error *err)
{
    pd_worker_facts *facts = &worker->team->facts.workers[worker->index];

    facts->cpu = settings->cpus.count > 0 && !is_for_http(worker) ? settings->cpus.items[worker->index] : -1;
    facts->arena_bytes = settings->arena_mb * PD_MIB;
    if ((facts->cpu >= 0 && !pin(facts->cpu, err)) || !pd_memory_map(facts->arena_bytes, &worker->memory, err))
        return false;
    facts->arenas_locked = pd_memory_pin(worker->memory);
    prctl(PR_SET_NAME, is_for_http(worker) ? "predictd-http" : "predictd-worker");
    prctl(PR_SET_TIMERSLACK, PD_MICROSECOND); /* the default of 50 would stretch a batch window */
    return true;
}

void pd_worker_configure(pd_worker *worker, const pd_settings *settings)
{
    worker->runner.desks.max_plans = settings->max_plans;
    worker->poller.limits = (pd_net_limits){
        .max_frame = settings->max_frame_mb * PD_MIB,
        .max_buffered = 2 * settings->max_queued_mb * PD_MIB,
        .max_owed = settings->max_outstanding,
        .max_held = settings->max_outstanding_mb * PD_MIB,
        .stall_ns = settings->stall_timeout_ms * PD_MILLISECOND,
    };
    worker->api.max_queued_bytes = settings->max_queued_mb * PD_MIB;
    pd_api_set_access(&worker->api, &settings->access);
    pd_waiter_init(&worker->waiter, (pd_wait_mode)settings->wait);
    worker->waiter.may_move = settings->cpus.count == 0 || worker->http;
    if (worker->http)
        pd_http_configure(worker->http, settings->sequence_idle_ms * PD_MILLISECOND);
}

static void stop_parts(pd_worker *worker)
{
    if (worker->http)
        pd_http_stop(worker->http);
    pd_api_stop(&worker->api);
    pd_poller_stop(&worker->poller);
    pd_runner_stop(&worker->runner);
    pd_pool_trim(&worker->pool);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    pd_http_free(worker->http);
}

/* A quarter of its memory holds requests and replies, and the rest the plans' tensors. */
static bool start_parts(pd_worker *worker, const pd_settings *settings, pd_error *err)
{
    const pd_bytes buffers = {worker->memory.data, worker->memory.size / 4};
    const pd_runner_setup setup = {
        .crew = &worker->team->crew,
        .worker = worker->index,
        .loop = &worker->loop,
        .io = {pd_worker_read_in_pause, pd_worker_flush, worker},
        .arena = {buffers.data + buffers.size, worker->memory.size - buffers.size},
        .max_plans = settings->max_plans,
    };

    if (!pd_runner_start(&worker->runner, &setup, err))
        return false;
    worker->pool = (pd_pool){{buffers.data + SCRATCH_SIZE, buffers.size - SCRATCH_SIZE}, discard, &worker->loop};
    worker->poller = (pd_poller){.loop = &worker->loop, .pool = &worker->pool, .handler = &pd_session_handler};
    worker->api = (pd_api){
        .poller = &worker->poller,
        .runner = &worker->runner,
        .daemon = &worker->team->facts,
        .episodes = &worker->team->episodes,
        .scratch = {buffers.data, SCRATCH_SIZE},
        .on_detached = pd_worker_on_detached,
        .context = worker,
    };
    pd_api_start(&worker->api);
    pd_poller_start(&worker->poller);
    if (is_for_http(worker) && !(worker->http = pd_http_start(&worker->api, pd_worker_on_http_released, worker, err))) {
        stop_parts(worker);
        return false;
    }
    pd_worker_configure(worker, settings);
    return true;
}

static void *run_worker(void *context)
{
    pd_launch *launch = context;
    pd_worker *worker = launch->worker;
    bool ok = take_core_and_memory(worker, launch->settings, launch->err) &&
              start_parts(worker, launch->settings, launch->err);

    launch->ok = ok;
    uv_sem_post(&launch->is_over);
    if (ok) {
        pd_worker_serve(worker);
        stop_parts(worker);
    }
    return NULL;
}

static void on_drain(pd_mail *drain)
{
    pd_worker *worker = PD_CONTAINER(drain, pd_worker, drain);

    worker->runner.is_draining = true;
    pd_poller_drain(&worker->poller);
    if (worker->http)
        pd_http_drain(worker->http);
}

static void on_stop(pd_mail *stop)
{
    PD_CONTAINER(stop, pd_worker, stop)->is_stopping = true;
}

static bool launch_thread(pd_worker *worker, const pd_settings *settings, pd_error *err)
{
    pd_launch launch = {worker, settings, err};

    uv_sem_init(&launch.is_over, 0);

    int status = pthread_create(&worker->thread, NULL, run_worker, &launch);
    if (status == 0)
        uv_sem_wait(&launch.is_over);
    uv_sem_destroy(&launch.is_over);
    if (status != 0)
        return pd_fail(err, PD_SYSTEM, "cannot start a worker: %s", strerror(status));
    if (!launch.ok)
        pthread_join(worker->thread, NULL);
    return launch.ok;
}

static void free_worker(pd_worker *worker)
{
    uv_loop_close(&worker->loop);
    pd_memory_unmap(worker->memory);
    free(worker);
}

pd_worker *pd_worker_start(pd_team *team, size_t index, const pd_settings *settings, pd_error *err)
{
    pd_worker *worker = calloc(1, sizeof *worker);
    int status = worker ? uv_loop_init(&worker->loop) : UV_ENOMEM;

    if (status != 0) {
        pd_fail(err, PD_SYSTEM, "cannot make a worker's loop: %s", uv_strerror(status));
        free(worker);
        return NULL;
    }
    worker->team = team;
    worker->index = index;
    worker->drain.open = on_drain;
    worker->stop.open = on_stop;
    if (launch_thread(worker, settings, err))
        return worker;
    free_worker(worker);
    return NULL;
}

pd_runner *pd_worker_runner(pd_worker *worker)
{
    return &worker->runner;
}

void pd_worker_drain(pd_worker *worker)
{
    pd_mailbox_post(&worker->runner.mailbox, &worker->drain);
}

void pd_worker_stop(pd_worker *worker)
{
    pd_mailbox_post(&worker->runner.mailbox, &worker->stop);
    pthread_join(worker->thread, NULL);
    free_worker(worker);
}
