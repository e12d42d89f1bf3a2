#include "daemon/worker.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/team.h"
#include "http/server.h"
#include "proto/wait.h"
#include "serve/memory.h"

#define SCRATCH_SIZE (PD_MAX_PORTS * PD_KIB)
#define TRIM_AFTER_NS (2 * PD_SECOND)

struct pd_worker {
    pd_team *team;
    size_t index;
    uv_loop_t loop;
    pd_pool pool;
    pd_poller poller;
    pd_waiter waiter;
    pd_runner runner;
    pd_api api;
    pd_http *http; /* NULL unless it serves that, and nothing else */
    pd_bytes memory;

    uint64_t counted_until_ns; /* its time up to then is in the tally */
    uint64_t busy_before_ns;   /* its tally's, when this period began */
    size_t shed_target;        /* the worker that gets the connections it gives away */
    bool is_stopping;
    pd_mail drain, stop;
    pthread_t thread;
};

/* What a thread that is starting borrows from the one that waits for it. */
typedef struct {
    pd_worker *worker;
    const pd_settings *settings;
    pd_error *err;
    bool ok;
    uv_sem_t is_over;
} pd_launch;

/* ---- Connections ---- */

static void count_connections(pd_worker *worker)
{
    pd_counter_set(&worker->team->facts.workers[worker->index].connections,
                   worker->http ? pd_http_connection_count(worker->http) : worker->poller.connection_count);
}

static void adopt(pd_mail *transfer)
{
    pd_session *session = PD_CONTAINER(transfer, pd_session, transfer);
    pd_worker *worker = session->destination;

    if (worker->http)
        pd_http_attach(worker->http, session);
    else if (pd_session_attach(session, &worker->api) && worker->runner.is_draining)
        pd_connection_drain(&session->connection);
    count_connections(worker);
}

void pd_worker_hand_over(pd_session *session, pd_worker *worker)
{
    session->destination = worker;
    session->transfer.open = adopt;
    pd_mailbox_post(&worker->runner.mailbox, &session->transfer);
}

static void on_detached(void *context, pd_session *session)
{
    pd_worker *worker = context;

    count_connections(worker);
    if (pd_session_is_closed(session)) {
        pd_session_free(session);
        pd_team_release_connection(worker->team);
    } else {
        pd_worker_hand_over(session, worker->team->workers[worker->shed_target]);
    }
}

static void on_http_released(void *context)
{
    pd_worker *worker = context;

    count_connections(worker);
    pd_team_release_connection(worker->team);
}

/* Its next requests would wait for those before anyway. They would overtake a publish, or a large job or two. */
static bool is_pipelining(pd_connection *connection)
{
    const pd_caller *caller = &PD_CONTAINER(connection, pd_session, connection)->caller;
    const pd_caller_lane *large = &caller->lanes[PD_LARGE];

    return connection->owed > 1 && connection->owed == caller->outstanding && (large->in_line == 0 || large->held);
}

/* Returns how many are on their way out. */
static size_t usher_out(pd_poller *poller, size_t most)
{
    size_t leaving = 0;

    for (pd_connection *connection = poller->connections; connection && leaving < most; connection = connection->next)
        leaving += (connection->is_leaving || is_pipelining(connection)) && pd_connection_usher_out(connection);
    return leaving;
}

static void share_load(pd_worker *worker, uint64_t now_ns)
{
    pd_team *team = worker->team;
    pd_poller *poller = &worker->poller;
    size_t target;

    /* Reading and replying cost the clients as much as us, so where cores are scarce, spreading that gains nothing. */
    uint64_t busy_ns = pd_counter_read(&worker->runner.tally.busy_ns);
    uint64_t load_ns = team->cores_are_scarce ? worker->runner.computing_ns : busy_ns - worker->busy_before_ns;
    pd_load_report(&team->loads[worker->index], 100 * load_ns / (now_ns - poller->period_began_ns), sched_getcpu(),
                   PD_MAX(poller->active_count, worker->runner.waiting_callers), now_ns);
    worker->busy_before_ns = busy_ns;
    worker->runner.computing_ns = 0;

    /* Clients that yield look as busy as workers, so the scheduler sees no reason to part two workers. */
    if (pd_balance_shares_core(team->loads, worker->index, now_ns))
        pd_leave_this_core();

    size_t to_shed = pd_balance_shed(team->loads, team->count, worker->index, now_ns, &target);
    if (to_shed > 0)
        worker->shed_target = target;
    if (poller->to_shed > 0) /* too few fell idle in the last period */
        to_shed -= usher_out(poller, to_shed);
    pd_poller_begin_period(poller, now_ns, to_shed);
}

static void count_time(pd_worker *worker, uint64_t now_ns, bool was_busy)
{
    if (was_busy)
        pd_counter_add(&worker->runner.tally.busy_ns, now_ns - worker->counted_until_ns);
    worker->counted_until_ns = now_ns;
    if (now_ns - worker->poller.period_began_ns >= PD_LOAD_PERIOD_NS && !worker->http)
        share_load(worker, now_ns);
}

/* ---- The loop ---- */

static void sleep_until_needed(pd_worker *worker, uint64_t now_ns)
{
    bool has_spare_memory = worker->pool.spare_bytes > 0 || worker->runner.spare_arena.data;
    uint64_t trim_ns = has_spare_memory ? now_ns + TRIM_AFTER_NS : PD_NEVER;

    if (worker->http && !pd_http_may_sleep(worker->http))
        return;
    pd_poller_sleep(&worker->poller, PD_MIN(pd_runner_due_ns(&worker->runner), trim_ns));
    now_ns = pd_now_ns();
    pd_waiter_woke(&worker->waiter, now_ns);
    if (now_ns >= trim_ns) {
        pd_pool_trim(&worker->pool);
        pd_runner_trim(&worker->runner);
    }
}

static bool read_connections(pd_worker *worker, uint64_t now_ns, unsigned looks)
{
    const bool found = pd_poller_poll(&worker->poller, now_ns, worker->http ? 1 : looks);

    return (worker->http && pd_http_poll(worker->http)) || found;
}

static void serve(pd_worker *worker)
{
    uint64_t now_ns = worker->counted_until_ns = pd_now_ns();
    bool is_busy = false;

    while (!worker->is_stopping) {
        is_busy = read_connections(worker, now_ns, is_busy ? 1 : pd_waiter_looks(&worker->waiter));
        is_busy |= pd_runner_run(&worker->runner, now_ns, !is_busy);
        is_busy |= pd_poller_flush(&worker->poller);
        if (is_busy)
            pd_waiter_found(&worker->waiter);
        else if (!worker->is_stopping && !pd_waiter_poll_again(&worker->waiter, now_ns))
            sleep_until_needed(worker, now_ns);
        now_ns = pd_now_ns();
        count_time(worker, now_ns, is_busy);
    }
}

static void read_in_pause(void *context, uint64_t now_ns)
{
    count_time(context, now_ns, true);
    read_connections(context, now_ns, 1);
}

static void flush(void *context)
{
    pd_poller_flush(&((pd_worker *)context)->poller);
}

/* ---- Starting and stopping ---- */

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
    worker->poller.limits = (pd_net_limits){settings->max_frame_mb * PD_MIB, 2 * settings->max_queued_mb * PD_MIB,
                                            settings->stall_timeout_ms * PD_MILLISECOND};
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
        .io = {read_in_pause, flush, worker},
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
        .on_detached = on_detached,
        .context = worker,
    };
    pd_api_start(&worker->api);
    pd_poller_start(&worker->poller);
    if (is_for_http(worker) && !(worker->http = pd_http_start(&worker->api, on_http_released, worker, err))) {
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
        serve(worker);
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
