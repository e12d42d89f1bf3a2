#include "loadtest/driver.h"

#include <utlist.h>

#include "common/clock.h"
#include "loadtest/poller.h"
#include "loadtest/schedule.h"
#include "proto/wait.h"

#define RETRY_NS (10 * PD_MILLISECOND)       /* a closed loop's pause after it could not send */
#define WAKE_EARLY_NS (200 * PD_MICROSECOND) /* a sleep overruns by tens of microseconds */
#define LONGEST_SLEEP_NS (50 * PD_MILLISECOND)

enum { SENDS_PER_TURN = 32 }; /* so that a backlog does not keep replies waiting to be timed */

struct load_driver {
    const load_workload *workload;
    uint64_t thread;
    pd_arena arena; /* holds the driver itself */
    load_connection *connections;
    size_t connection_count;
    load_poller poller;
    pd_waiter waiter;

    uint64_t now_ns; /* when the clock was last read */
    bool is_idle;    /* since then */

    load_request *in_flight;          /* in the order sent */
    load_request *resting, *retrying; /* a closed loop's, in the order due */
    load_request *spare;              /* those that are in no other list */

    load_schedule schedule;
    load_connection *with_room; /* an open loop's; they take turns */
    uint64_t room_since_ns;

    load_feed feed;
    load_tally tally;
};

static bool is_open_loop(const load_driver *driver)
{
    return driver->workload->rate > 0;
}

static void read_clock(load_driver *driver, bool is_idle)
{
    uint64_t now_ns = pd_now_ns();

    if (driver->is_idle)
        driver->tally.idle_ns += now_ns - driver->now_ns;
    driver->now_ns = now_ns;
    driver->is_idle = is_idle;
}

/* ---- Sending ---- */

/* The client calls this when a connection is too full to take a request, which is no fault of the generator's. */
static bool note_wait(void *context)
{
    read_clock(context, true);
    return true;
}

/* Each send to a silent daemon may take a whole time-out, so without this a run could go on and on. */
static bool give_up_unsent(load_driver *driver, uint64_t due_ns)
{
    if (due_ns >= driver->tally.end_ns || due_ns + driver->workload->timeout_ns > driver->now_ns)
        return false;
    load_tally_failure(&driver->tally, due_ns, LOAD_UNSENT, "still not sent a whole time-out after it was due",
                       driver->now_ns);
    return true;
}

/* The request's times must be set. */
static bool send_request(load_driver *driver, load_request *request)
{
    pd_error err;
    bool has_sent = load_connection_send(request, &driver->feed, &err);

    load_poller_watch(&driver->poller, request->connection, has_sent);
    if (driver->is_idle) {
        read_clock(driver, false);
        driver->room_since_ns = driver->now_ns;
    }
    if (has_sent)
        DL_APPEND(driver->in_flight, request);
    else
        load_tally_failure(&driver->tally, request->times.due_ns, load_cause_of(err.code), err.message, driver->now_ns);
    return has_sent;
}

static void rest(load_request **list, load_request *request, uint64_t until_ns)
{
    request->times.due_ns = until_ns;
    DL_APPEND(*list, request);
}

/* Timed from now, as a simulator would time it. */
static void send_again(load_driver *driver, load_request *request, uint64_t due_ns)
{
    request->times = (load_times){driver->now_ns, driver->now_ns, driver->now_ns};
    if (due_ns < driver->tally.end_ns && (give_up_unsent(driver, due_ns) || !send_request(driver, request)))
        rest(&driver->retrying, request, driver->now_ns + RETRY_NS);
}

static uint64_t first_due_ns(const load_request *list)
{
    return list ? list->times.due_ns : PD_NEVER;
}

static bool send_rested(load_driver *driver, load_request **list)
{
    load_request *request = *list;

    if (first_due_ns(request) > driver->now_ns)
        return false;
    DL_DELETE(*list, request);
    read_clock(driver, false);
    send_again(driver, request, request->times.due_ns);
    return true;
}

static uint64_t next_arrival_ns(const load_driver *driver)
{
    return driver->schedule.due_ns < driver->tally.end_ns ? driver->schedule.due_ns : PD_NEVER;
}

static bool send_arrival(load_driver *driver)
{
    while (give_up_unsent(driver, driver->schedule.due_ns))
        load_schedule_advance(&driver->schedule);

    load_connection *connection = driver->with_room;
    load_request *request = driver->spare;
    uint64_t due_ns = next_arrival_ns(driver);
    if (due_ns > driver->now_ns || !connection)
        return false;
    driver->is_idle = false;
    LL_DELETE(driver->spare, request);
    request->connection = connection;
    request->times = (load_times){due_ns, PD_MAX(due_ns, driver->room_since_ns), driver->now_ns};
    if (!send_request(driver, request))
        LL_PREPEND(driver->spare, request);

    DL_DELETE(driver->with_room, connection);
    if (connection->in_flight < driver->workload->in_flight)
        DL_APPEND(driver->with_room, connection);
    load_schedule_advance(&driver->schedule);
    read_clock(driver, false);
    return true;
}

static bool send_due(load_driver *driver)
{
    size_t sent = 0;

    while (sent < SENDS_PER_TURN &&
           (send_arrival(driver) || send_rested(driver, &driver->resting) || send_rested(driver, &driver->retrying)))
        sent++;
    return sent > 0;
}

/* ---- Ending ---- */

/* For a request that has just left its connection. */
static void recycle(load_driver *driver, load_request *request)
{
    DL_DELETE(driver->in_flight, request);
    if (is_open_loop(driver)) {
        if (!driver->with_room)
            driver->room_since_ns = driver->now_ns;
        if (request->connection->in_flight + 1 == driver->workload->in_flight)
            DL_APPEND(driver->with_room, request->connection);
        LL_PREPEND(driver->spare, request);
    } else if (driver->workload->think_ns) {
        rest(&driver->resting, request, driver->now_ns + driver->workload->think_ns);
    } else {
        send_again(driver, request, driver->now_ns);
    }
}

/* The next request goes out before this one is counted, so that counting overlaps the daemon's work. */
static bool take_reply(load_driver *driver, load_connection *connection)
{
    const pd_result *reply;
    pd_error err;
    load_request *request = load_connection_receive(connection, &reply, &err);

    if (!request)
        return false;
    read_clock(driver, false);

    const load_times times = request->times;
    const pd_result timings = reply ? *reply : (pd_result){0};
    const uint64_t ended_ns = driver->now_ns;
    recycle(driver, request);
    if (reply)
        load_tally_reply(&driver->tally, &times, &timings, ended_ns);
    else
        load_tally_failure(&driver->tally, times.due_ns, load_cause_of(err.code), err.message, ended_ns);
    return true;
}

static bool take_replies(load_driver *driver)
{
    size_t count = load_poller_look(&driver->poller), taken = 0;

    for (size_t i = 0; i < count; i++) {
        load_connection *connection = driver->poller.candidates[i];

        /* At least one read, so that the client finds out when an idle connection has closed. */
        for (size_t left = PD_MAX(connection->in_flight, 1); left > 0 && take_reply(driver, connection); left--)
            taken++;
    }
    return taken > 0;
}

static uint64_t expiry_ns(const load_driver *driver, uint64_t since_ns)
{
    return since_ns == PD_NEVER ? PD_NEVER : since_ns + driver->workload->timeout_ns;
}

static uint64_t oldest_sent_ns(const load_driver *driver)
{
    return driver->in_flight ? driver->in_flight->times.sent_ns : PD_NEVER;
}

static void expire(load_driver *driver)
{
    const uint64_t now_ns = driver->now_ns;

    while (expiry_ns(driver, oldest_sent_ns(driver)) <= now_ns) {
        load_request *request = driver->in_flight;
        load_tally_failure(&driver->tally, request->times.due_ns, LOAD_TIMED_OUT, "no reply within the time-out",
                           now_ns);
        load_connection_abandon(request);
        recycle(driver, request);
    }
}

/* ---- Waiting ---- */

static uint64_t next_send_ns(const load_driver *driver)
{
    uint64_t rested_ns = PD_MIN(first_due_ns(driver->resting), first_due_ns(driver->retrying));

    return driver->with_room ? next_arrival_ns(driver) : rested_ns;
}

static uint64_t next_deadline_ns(const load_driver *driver)
{
    uint64_t expires_ns = expiry_ns(driver, PD_MIN(oldest_sent_ns(driver), next_arrival_ns(driver)));

    return PD_MIN(expires_ns, load_tally_phase_end(&driver->tally));
}

/* Wakes early for a request and polls for its moment, unless the daemon may need this core for one in flight. */
static void sleep_until_needed(load_driver *driver)
{
    bool wakes_early = !driver->in_flight && driver->workload->wait != PD_WAIT_SLEEP;
    uint64_t send_ns = next_send_ns(driver) - (wakes_early ? WAKE_EARLY_NS : 0);
    uint64_t until_ns = PD_MIN(send_ns, next_deadline_ns(driver));

    if (until_ns <= driver->now_ns)
        return;
    load_poller_sleep(&driver->poller, PD_MIN(until_ns - driver->now_ns, LONGEST_SLEEP_NS));
    read_clock(driver, true);
    pd_waiter_woke(&driver->waiter, driver->now_ns);
}

static void wait_a_while(load_driver *driver)
{
    read_clock(driver, true);
    if (next_send_ns(driver) > driver->now_ns && !pd_waiter_poll_again(&driver->waiter, driver->now_ns))
        sleep_until_needed(driver);
}

/* ---- The run ---- */

/* A closed loop's first requests are spread over one think time, so that they do not march in step. */
static void start_closed_loop(load_driver *driver, uint64_t begin_ns)
{
    const load_workload *workload = driver->workload;
    double gap_ns = (double)workload->think_ns / (double)(workload->connections * workload->in_flight);

    driver->schedule.due_ns = PD_NEVER;
    for (size_t i = 0; driver->spare; i++) {
        load_request *request = driver->spare;
        LL_DELETE(driver->spare, request);
        request->connection = &driver->connections[i % driver->connection_count];
        rest(&driver->resting, request,
             begin_ns + (uint64_t)(gap_ns * (double)(i * workload->threads + driver->thread)));
    }
}

static void start_open_loop(load_driver *driver, uint64_t begin_ns)
{
    load_schedule_init(&driver->schedule, driver->workload, driver->thread, begin_ns);
    for (size_t i = 0; i < driver->connection_count; i++)
        DL_APPEND(driver->with_room, &driver->connections[i]);
}

static bool is_finished(const load_driver *driver)
{
    return driver->tally.phase == LOAD_DRAINING && !driver->in_flight && next_send_ns(driver) >= driver->tally.end_ns;
}

static void take_turn(load_driver *driver)
{
    bool has_taken = take_replies(driver);

    expire(driver);
    if (send_due(driver) || has_taken)
        pd_waiter_found(&driver->waiter);
    else
        wait_a_while(driver);
}

void load_driver_run(load_driver *driver, uint64_t begin_ns, const atomic_bool *stop)
{
    const load_workload *workload = driver->workload;

    load_tally_init(&driver->tally, begin_ns + workload->warmup_ns, workload->duration_ns, workload->timeout_ns);
    (is_open_loop(driver) ? start_open_loop : start_closed_loop)(driver, begin_ns);
    for (read_clock(driver, false); !is_finished(driver);) {
        if (atomic_load_explicit(stop, memory_order_relaxed))
            load_tally_interrupt(&driver->tally, driver->now_ns);
        if (driver->now_ns >= load_tally_phase_end(&driver->tally))
            load_tally_next_phase(&driver->tally, driver->now_ns);
        else
            take_turn(driver);
    }
}

const load_tally *load_driver_tally(const load_driver *driver)
{
    return &driver->tally;
}

/* ---- Setting up ---- */

static bool open_connections(load_driver *driver, pd_error *err)
{
    const load_workload *workload = driver->workload;
    size_t count = pd_divide_up(workload->connections - driver->thread, workload->threads);

    driver->connections = pd_arena_alloc(&driver->arena, count, sizeof *driver->connections, err);
    if (!driver->connections)
        return false;
    while (driver->connection_count < count)
        if (!load_connection_open(&driver->connections[driver->connection_count++], workload, note_wait, driver, err))
            return false;
    return load_poller_init(&driver->poller, driver->connections, count, &driver->arena, err);
}

static bool make_requests(load_driver *driver, pd_error *err)
{
    size_t count = driver->connection_count * driver->workload->in_flight;
    load_request *requests = pd_arena_alloc(&driver->arena, count, sizeof *requests, err);

    while (requests && count-- > 0)
        LL_PREPEND(driver->spare, &requests[count]);
    return requests != NULL;
}

static void describe(const load_driver *driver, load_result *result)
{
    const load_workload *workload = driver->workload;

    load_line_set(&result->model, workload->model);
    load_line_set(&result->address, driver->connections[0].address);
    result->connections = driver->connection_count;
    result->threads = 1;
    result->in_flight = workload->in_flight;
    result->rows = driver->feed.inputs->rows;
    result->think_ns = workload->think_ns;
    result->rate = workload->rate / (double)workload->threads;
    result->poisson = workload->poisson;
    load_timeline_cover(&result->timeline, workload->duration_ns);
}

load_driver *load_driver_new(const load_workload *workload, const load_inputs *inputs, uint64_t thread, pd_error *err)
{
    pd_arena arena = {0};
    load_driver *driver = pd_arena_alloc(&arena, 1, sizeof *driver, err);

    if (!driver)
        return NULL;
    driver->arena = arena;
    driver->workload = workload;
    driver->thread = thread;
    driver->poller.epoll = -1;
    pd_waiter_init(&driver->waiter, workload->wait);
    load_feed_init(&driver->feed, inputs, thread);
    if (!open_connections(driver, err) || !make_requests(driver, err)) {
        load_driver_free(driver);
        return NULL;
    }
    describe(driver, &driver->tally.result);
    return driver;
}

void load_driver_free(load_driver *driver)
{
    if (!driver)
        return;

    pd_arena arena = driver->arena;
    load_poller_close(&driver->poller);
    for (size_t i = 0; i < driver->connection_count; i++)
        load_connection_close(&driver->connections[i]);
    pd_arena_free(&arena);
}
