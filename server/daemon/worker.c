/* What a worker does once it runs. */
#include <sched.h>

#include "daemon/worker_private.h"

#define AGE_EVERY_NS (1 * PD_SECOND)
#define TRIM_AFTER_NS (2 * PD_SECOND)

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

void pd_worker_on_detached(void *context, pd_session *session)
{
    pd_worker *worker = context;

    count_connections(worker);
    if (pd_session_is_closed(session)) {
        const pd_carrier carrier = session->connection.peer.carrier;
        const bool was_surplus = session->is_surplus;

        pd_session_free(session);
        pd_team_release_connection(worker->team, carrier, was_surplus);
    } else {
        pd_worker_hand_over(session, worker->team->workers[worker->shed_target]);
    }
}

void pd_worker_on_http_released(void *context, bool was_surplus)
{
    pd_worker *worker = context;

    count_connections(worker);
    pd_team_release_connection(worker->team, PD_HTTP, was_surplus);
}

/* ---- Sharing the load ---- */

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

/* ---- Memory ---- */

/* A withdrawn station stands for a plan, or a whole version, that is about to be freed. */
static void notice_withdrawals(pd_worker *worker)
{
    if (worker->noticed_generation != worker->runner.desks.generation)
        pd_janitor_call(&worker->team->janitor);
    worker->noticed_generation = worker->runner.desks.generation;
}

/* Not during a run, which may be using the spare arena. */
static void age_memory(pd_worker *worker, uint64_t now_ns)
{
    worker->next_ageing_ns = now_ns + AGE_EVERY_NS;
    notice_withdrawals(worker);
    pd_runner_age(&worker->runner);
    if (pd_pool_age(&worker->pool))
        pd_janitor_call(&worker->team->janitor);
}

/* ---- The loop ---- */

static void sleep_until_needed(pd_worker *worker, uint64_t now_ns)
{
    bool has_spare_memory = worker->pool.spare_bytes > 0 || worker->runner.spare_arena.data;
    uint64_t trim_ns = has_spare_memory ? now_ns + TRIM_AFTER_NS : PD_NEVER;

    if (worker->http && !pd_http_may_sleep(worker->http))
        return;
    notice_withdrawals(worker);
    pd_poller_sleep(&worker->poller, PD_MIN(pd_runner_due_ns(&worker->runner), trim_ns));
    now_ns = pd_now_ns();
    pd_waiter_woke(&worker->waiter, now_ns);
    if (now_ns >= trim_ns) {
        pd_pool_trim(&worker->pool);
        pd_runner_trim(&worker->runner);
        pd_janitor_call(&worker->team->janitor);
    }
}

static bool read_connections(pd_worker *worker, uint64_t now_ns, unsigned looks)
{
    const bool found = pd_poller_poll(&worker->poller, now_ns, worker->http ? 1 : looks);

    return (worker->http && pd_http_poll(worker->http)) || found;
}

void pd_worker_serve(pd_worker *worker)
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
        if (now_ns >= worker->next_ageing_ns)
            age_memory(worker, now_ns);
    }
}

void pd_worker_read_in_pause(void *context, uint64_t now_ns)
{
    count_time(context, now_ns, true);
    read_connections(context, now_ns, 1);
}

void pd_worker_flush(void *context)
{
    pd_poller_flush(&((pd_worker *)context)->poller);
}
