#include "net/poller.h"

#include <poll.h>
#include <utlist.h>

#include "common/clock.h"
#include "proto/wait.h"

#define INPUT_BLOCK (64 * PD_KIB - sizeof(pd_pool_header))
#define LOOP_EVERY_NS (50 * PD_MICROSECOND) /* about what a sleeping worker takes to wake */
#define SOCKETS_ACTIVE_NS (5 * PD_MILLISECOND)
#define COOL_AFTER_NS (5 * PD_MILLISECOND)

enum {
    ALWAYS_WATCHED = 32,
    SCANS_PER_WAKE_UP = 256, /* so many looks at a ring cost about as much as a wake-up through its socket */
    STALL_CHECK_MS = 250,
};

void pd_poller_start(pd_poller *poller)
{
    uv_timer_init(poller->loop, &poller->stall_timer);
}

void pd_poller_stop(pd_poller *poller)
{
    uv_close((uv_handle_t *)&poller->stall_timer, NULL);
    pd_pool_release(poller->pool, poller->input);
}

void pd_poller_add(pd_poller *poller, pd_connection *connection)
{
    DL_APPEND(poller->connections, connection);
    poller->connection_count++;
    poller->loop_due_ns = 0;
}

void pd_poller_remove(pd_poller *poller, pd_connection *connection)
{
    if (poller->last_socket == connection)
        poller->last_socket = NULL;
    DL_DELETE(poller->connections, connection);
    poller->connection_count--;
    poller->handler->on_detached(connection);
}

/* ---- The shared input block ---- */

uint8_t *pd_poller_input_room(pd_poller *poller, size_t size)
{
    if (poller->input && !pd_pool_is_shared(poller->input)) {
        poller->input_used = 0;
    } else if (!poller->input || INPUT_BLOCK - poller->input_used < size) {
        pd_pool_release(poller->pool, poller->input);
        poller->input = pd_pool_take(poller->pool, INPUT_BLOCK);
        poller->input_used = 0;
    }
    return poller->input ? poller->input + poller->input_used : NULL;
}

void *pd_poller_input_used(pd_poller *poller, size_t size)
{
    poller->input_used += size;
    return poller->input;
}

/* ---- Rings ---- */

void pd_poller_watch(pd_poller *poller, pd_connection *connection)
{
    if (connection->is_watched)
        return;
    DL_APPEND2(poller->watched, connection, prev_watched, next_watched);
    poller->watched_count++;
    connection->is_watched = true;
}

void pd_poller_unwatch(pd_poller *poller, pd_connection *connection)
{
    if (!connection->is_watched)
        return;
    DL_DELETE2(poller->watched, connection, prev_watched, next_watched);
    poller->watched_count--;
    connection->is_watched = false;
}

static bool scan_rings(pd_poller *poller)
{
    pd_connection *connection, *next;
    bool found = false;

    poller->scans++;
    DL_FOREACH_SAFE2 (poller->watched, connection, next, next_watched) {
        if (pd_ring_has_data(&connection->channel.reader))
            found |= pd_connection_read(connection);
        if (connection->is_blocked && connection->is_watched && pd_ring_has_room(&connection->channel.writer)) {
            pd_poller_mark_dirty(poller, connection);
            found = true;
        }
    }
    return found;
}

/* Asks the client to wake us. False if there is something to do already. */
static bool may_look_away(pd_connection *connection)
{
    return pd_channel_await(&connection->channel, pd_connection_may_read(connection), connection->is_blocked);
}

/* Keeps the scan short when many clients are connected and few are talking. Silence alone would be the wrong sign:
 * where thousands all talk, each is silent for long, but only for a few scans. */
static void cool_quiet_rings(pd_poller *poller, uint64_t least_scans)
{
    pd_connection *connection, *next;

    if (poller->watched_count <= ALWAYS_WATCHED)
        return;
    poller->cooled_ns = poller->now_ns;
    DL_FOREACH_SAFE2 (poller->watched, connection, next, next_watched) {
        if (poller->now_ns - connection->active_ns > COOL_AFTER_NS &&
            poller->scans - connection->active_scan >= least_scans && may_look_away(connection))
            pd_poller_unwatch(poller, connection);
    }
}

/* ---- The lone socket ---- */

static bool has_direct_socket(const pd_poller *poller)
{
    return poller->last_socket && pd_poller_reads_directly(poller, poller->last_socket);
}

/* The next flush gives the socket back to libuv. */
static void end_streak(pd_poller *poller)
{
    if (has_direct_socket(poller))
        pd_poller_mark_dirty(poller, poller->last_socket);
    poller->streak = 0;
}

static void note_socket(pd_poller *poller, pd_connection *connection)
{
    if (connection != poller->last_socket)
        end_streak(poller);
    poller->last_socket = connection;
    poller->streak += poller->streak < PD_DIRECT_STREAK;
    poller->sockets_active_until_ns = poller->now_ns + SOCKETS_ACTIVE_NS;
}

/* ---- Turns ---- */

static bool run_loop(pd_poller *poller)
{
    poller->loop_due_ns = poller->now_ns + LOOP_EVERY_NS;
    poller->found_work = false;
    uv_run(poller->loop, UV_RUN_NOWAIT);
    if (poller->now_ns >= poller->sockets_active_until_ns)
        end_streak(poller);
    if (poller->now_ns - poller->cooled_ns > COOL_AFTER_NS)
        cool_quiet_rings(poller, SCANS_PER_WAKE_UP);
    return poller->found_work;
}

bool pd_poller_poll(pd_poller *poller, uint64_t now_ns, unsigned looks)
{
    bool sockets_are_active = now_ns < poller->sockets_active_until_ns;

    poller->now_ns = now_ns;
    if (has_direct_socket(poller)) {
        bool found = pd_connection_read(poller->last_socket);
        if (now_ns >= poller->loop_due_ns + (found ? LOOP_EVERY_NS : 0)) /* in an idle moment, if one comes soon */
            found |= run_loop(poller);
        return scan_rings(poller) || found;
    }
    if (sockets_are_active || now_ns >= poller->loop_due_ns) {
        bool found = run_loop(poller);
        return scan_rings(poller) || found;
    }
    while (!scan_rings(poller)) {
        if (looks <= PD_MAX(poller->watched_count, 1))
            return false;
        looks -= PD_MAX(poller->watched_count, 1);
        pd_cpu_relax();
    }
    return true;
}

void pd_poller_mark_dirty(pd_poller *poller, pd_connection *connection)
{
    if (connection->is_dirty)
        return;
    connection->is_dirty = true;
    connection->next_dirty = NULL;
    *(poller->first_dirty ? &poller->last_dirty->next_dirty : &poller->first_dirty) = connection;
    poller->last_dirty = connection;
}

bool pd_poller_flush(pd_poller *poller)
{
    pd_connection *next = poller->first_dirty;

    if (!next)
        return false;
    poller->first_dirty = NULL;
    while (next) {
        pd_connection *connection = next;
        next = connection->next_dirty;
        connection->is_dirty = false;
        pd_connection_flush(connection);
    }
    return true;
}

static void wait_for_loop(pd_poller *poller, uint64_t until_ns)
{
    /* libuv counts milliseconds and a batch window microseconds, so we wait on its descriptor ourselves. */
    struct pollfd backend = {uv_backend_fd(poller->loop), POLLIN};
    uint64_t now_ns = pd_now_ns();

    uv_update_time(poller->loop);

    int loop_ms = uv_backend_timeout(poller->loop);
    if (loop_ms >= 0)
        until_ns = PD_MIN(until_ns, now_ns + (uint64_t)loop_ms * PD_MILLISECOND);

    const struct timespec timeout = pd_timespec(until_ns - PD_MIN(until_ns, now_ns));
    ppoll(&backend, 1, until_ns == PD_NEVER ? NULL : &timeout, NULL);
}

void pd_poller_sleep(pd_poller *poller, uint64_t until_ns)
{
    pd_connection *connection;

    end_streak(poller);
    cool_quiet_rings(poller, 0); /* each sleep costs every watched ring a fence */

    bool may_sleep = !pd_poller_flush(poller);
    DL_FOREACH2 (poller->watched, connection, next_watched)
        may_sleep = may_sleep && may_look_away(connection);
    if (may_sleep)
        wait_for_loop(poller, until_ns);
    DL_FOREACH2 (poller->watched, connection, next_watched)
        pd_channel_stay_awake(&connection->channel);
    poller->loop_due_ns = 0;
}

/* ---- Sharing the load ---- */

void pd_poller_note_activity(pd_poller *poller, pd_connection *connection)
{
    poller->active_count += connection->active_ns < poller->period_began_ns;
    connection->active_ns = poller->now_ns;
    connection->active_scan = poller->scans;
    if (!connection->channel.rings)
        note_socket(poller, connection);
}

void pd_poller_begin_period(pd_poller *poller, uint64_t now_ns, size_t to_shed)
{
    poller->period_began_ns = now_ns;
    poller->active_count = 0;
    poller->to_shed = to_shed;
}

bool pd_poller_sheds_one(pd_poller *poller)
{
    if (poller->to_shed == 0)
        return false;
    poller->to_shed--;
    return true;
}

/* ---- Ending connections ---- */

static void check_stalls(uv_timer_t *timer)
{
    pd_poller *poller = PD_CONTAINER(timer, pd_poller, stall_timer);
    pd_connection *connection;

    DL_FOREACH (poller->connections, connection)
        if (pd_connection_check_stall(connection))
            pd_poller_check_stalls_later(poller);
}

void pd_poller_check_stalls_later(pd_poller *poller)
{
    if (!uv_is_active((uv_handle_t *)&poller->stall_timer))
        uv_timer_start(&poller->stall_timer, check_stalls, STALL_CHECK_MS, 0);
}

void pd_poller_drain(pd_poller *poller)
{
    pd_connection *connection;

    poller->to_shed = 0;
    DL_FOREACH (poller->connections, connection)
        pd_connection_drain(connection);
}
