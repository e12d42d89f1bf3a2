#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "net/connection_private.h"

enum { REPLIES_PER_SEND = 64, READS_TO_DRAIN = 256 };
enum { REPLY_OVERHEAD = 512 }; /* counted for each queued reply, so that tiny ones are bounded too */

#define LEAVING_BLOCKED_MAX_NS (200 * PD_MILLISECOND)

/* ---- Closing ---- */

static void on_handle_closed(uv_handle_t *handle)
{
    pd_connection *connection = PD_CONTAINER(handle, pd_connection, poll);

    connection->is_attached = false;
    pd_poller_mark_dirty(connection->poller, connection);
}

static void leave_loop(pd_connection *connection, pd_connection_state state)
{
    connection->state = state;
    pd_poller_unwatch(connection->poller, connection);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    connection->poller->loop_due_ns = 0;
}

pd_outgoing *pd_connection_take_outgoing(pd_connection *connection)
{
    pd_outgoing *outgoing = connection->first_out;

    if (outgoing) {
        connection->first_out = outgoing->next;
        connection->held_bytes -= outgoing->size + REPLY_OVERHEAD;
    }
    return outgoing;
}

static void drop_first_outgoing(pd_connection *connection)
{
    pd_pool_release(pool_of(connection), pd_connection_take_outgoing(connection));
}

void pd_connection_close(pd_connection *connection)
{
    if (connection->state == PD_CLOSED)
        return;
    if (connection->on_flush) {
        connection->state = PD_CLOSED;
        pd_poller_mark_dirty(connection->poller, connection);
        return;
    }
    leave_loop(connection, PD_CLOSED);
    pd_channel_close(&connection->channel);
    while (connection->first_out)
        drop_first_outgoing(connection);
    pd_pool_release(pool_of(connection), take_partial(connection));
    connection->poller->handler->on_closed(connection);
}

void pd_connection_dismiss(pd_connection *connection, const pd_error *reason)
{
    if (!takes_requests(connection))
        return;
    connection->poller->handler->on_dismissed(connection, reason);
    finish(connection);
}

void pd_connection_drain(pd_connection *connection)
{
    connection->is_leaving = false;
    for (int reads = 0; reads < READS_TO_DRAIN && pd_connection_read(connection); reads++)
        continue;
    if (connection->state == PD_OPEN) {
        connection->state = PD_DRAINING;
        pd_poller_mark_dirty(connection->poller, connection);
    }
}

/* ---- libuv ---- */

static void on_ready(uv_poll_t *poll, int status, int events)
{
    pd_connection *connection = PD_CONTAINER(poll, pd_connection, poll);

    connection->poller->found_work = true;
    if (status < 0 || (connection->channel.rings && !pd_channel_take_wake_ups(&connection->channel))) {
        pd_connection_close(connection);
    } else if (connection->channel.rings) {
        pd_poller_watch(connection->poller, connection);
    } else {
        if (events & UV_WRITABLE)
            pd_poller_mark_dirty(connection->poller, connection);
        if (events & UV_READABLE)
            pd_connection_read(connection);
    }
}

static void update_events(pd_connection *connection)
{
    int events = UV_READABLE;

    if (!connection->channel.rings) {
        bool wants_data =
            pd_connection_may_read(connection) && !pd_poller_reads_directly(connection->poller, connection);
        events = (wants_data ? UV_READABLE : 0) | (connection->is_blocked ? UV_WRITABLE : 0);
    }
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_ready);
    connection->events = events;
    if (connection->channel.rings)
        pd_poller_watch(connection->poller, connection);
}

bool pd_connection_attach(pd_connection *connection, pd_poller *poller, pd_error *err)
{
    int status = uv_poll_init(poller->loop, &connection->poll, connection->channel.fd);

    if (status != 0)
        return pd_fail(err, PD_SYSTEM, "cannot watch a connection: %s", uv_strerror(status));
    connection->poller = poller;
    connection->state = PD_OPEN;
    connection->events = 0;
    connection->is_attached = true;
    connection->is_leaving = false;
    pd_poller_add(poller, connection);
    update_events(connection);
    return true;
}

bool pd_connection_open_rings(pd_connection *connection, const pd_outgoing *reply, pd_error *err)
{
    if (!connection->peer.is_local)
        return pd_fail(err, PD_BAD_SETTING, "shared memory is set up through the Unix socket, not through TCP");
    if (connection->channel.rings || connection->owed > 0 || connection->first_out)
        return pd_fail(err, PD_PROTOCOL, "open the rings once, and while no other request is outstanding");
    if (!pd_channel_offer_rings(&connection->channel, reply->data, reply->size, err))
        return false;
    update_events(connection);
    return true;
}

/* ---- Writing ---- */

void pd_connection_settle(pd_connection *connection, size_t bytes)
{
    connection->owed--;
    connection->held_bytes -= bytes;
    pd_poller_mark_dirty(connection->poller, connection);
}

void pd_connection_send(pd_connection *connection, pd_outgoing *outgoing)
{
    if (connection->state == PD_CLOSED) {
        pd_pool_release(pool_of(connection), outgoing);
        return;
    }
    outgoing->next = NULL;
    if (connection->first_out) {
        connection->last_out->next = outgoing;
    } else {
        connection->first_out = outgoing;
        connection->sent_ns = connection->poller->now_ns;
    }
    connection->last_out = outgoing;
    connection->held_bytes += outgoing->size + REPLY_OVERHEAD;
    pd_poller_mark_dirty(connection->poller, connection);
}

static void send_some(pd_connection *connection)
{
    struct iovec parts[REPLIES_PER_SEND];
    size_t count = 0, total = 0;

    for (pd_outgoing *out = connection->first_out; out && count < PD_COUNT(parts) && total < BYTES_PER_TURN;
         out = out->next) {
        parts[count] = (struct iovec){out->data, PD_MIN(out->size, BYTES_PER_TURN - total)};
        total += parts[count++].iov_len;
    }

    ssize_t sent = pd_channel_send(&connection->channel, parts, count);
    if (sent == PD_CHANNEL_ENDED) {
        pd_connection_close(connection);
        return;
    }
    connection->is_blocked = (size_t)sent < total;
    if (sent > 0)
        connection->sent_ns = connection->poller->now_ns;
    while (connection->first_out && (size_t)sent >= connection->first_out->size) {
        sent -= (ssize_t)connection->first_out->size;
        drop_first_outgoing(connection);
    }
    if (connection->first_out) {
        connection->first_out->data += sent;
        connection->first_out->size -= (size_t)sent;
        connection->held_bytes -= (size_t)sent;
    }
}

/* If the client sent anything after we closed, TCP would reset the connection and discard them.
 * One that has been reset already still counts its unsent bytes. */
static bool kernel_holds_replies(const pd_connection *connection)
{
    int unsent = 0;

    return connection->state == PD_FINISHING && !connection->peer.is_local &&
           ioctl(connection->channel.fd, SIOCOUTQNSD, &unsent) == 0 && unsent > 0 &&
           poll(&(struct pollfd){connection->channel.fd}, 1, 0) == 0;
}

static bool is_stalling(const pd_connection *connection)
{
    if (connection->state == PD_CLOSED || (pd_connection_may_read(connection) && !memory_is_short(connection)))
        return false;
    return connection->is_blocked || kernel_holds_replies(connection);
}

bool pd_connection_usher_out(pd_connection *connection)
{
    if (connection->state != PD_OPEN || connection->must_stay || connection->is_stranger)
        return false;
    connection->is_leaving = true;
    pd_poller_mark_dirty(connection->poller, connection);
    pd_poller_check_stalls_later(connection->poller);
    return true;
}

/* Its client may read nothing until it has sent more. */
static bool keeps_leaving(pd_connection *connection)
{
    if (connection->is_leaving && connection->is_blocked &&
        connection->poller->now_ns - connection->sent_ns > LEAVING_BLOCKED_MAX_NS) {
        connection->is_leaving = false;
        connection->must_stay = true;
        pd_poller_mark_dirty(connection->poller, connection);
    }
    return connection->is_leaving;
}

bool pd_connection_check_stall(pd_connection *connection)
{
    static const pd_error deaf = {PD_TIMED_OUT, "it does not read its replies"};
    static const pd_error mute = {PD_TIMED_OUT, "it stopped in the middle of a large request"};
    const pd_poller *poller = connection->poller;

    if (keeps_leaving(connection))
        return true;

    bool is_deaf = is_stalling(connection);
    uint64_t moved_ns = is_deaf ? connection->sent_ns : PD_MAX(connection->active_ns, connection->sent_ns);

    if (connection->state == PD_FINISHING)
        pd_poller_mark_dirty(connection->poller, connection);
    if (!is_deaf && !holds_costly_partial(connection))
        return false;
    if (poller->now_ns - moved_ns < poller->limits.stall_ns || (!is_deaf && is_full(connection)))
        return true;
    poller->handler->on_dismissed(connection, is_deaf ? &deaf : &mute);
    pd_connection_close(connection);
    return false;
}

static void act_when_idle(pd_connection *connection)
{
    static const pd_error stopping = {PD_UNAVAILABLE, "it is stopping"};

    if (connection->state == PD_FINISHING && !kernel_holds_replies(connection))
        pd_connection_close(connection);
    else if (connection->state == PD_DRAINING && !connection->partial)
        pd_connection_dismiss(connection, &stopping);
    else if (connection->state == PD_OPEN && !connection->partial && !connection->is_stranger &&
             (connection->is_leaving || pd_poller_sheds_one(connection->poller)))
        leave_loop(connection, PD_MOVING);
}

void pd_connection_flush(pd_connection *connection)
{
    if (connection->on_flush) {
        connection->on_flush(connection);
        return;
    }
    if (connection->first_out)
        send_some(connection);
    if (connection->owed == 0 && !connection->first_out)
        act_when_idle(connection);

    if (connection->state == PD_CLOSED || connection->state == PD_MOVING) {
        if (connection->owed == 0 && !connection->is_attached && !connection->is_dirty)
            pd_poller_remove(connection->poller, connection);
        return;
    }
    update_events(connection);
    if (connection->first_out && !connection->is_blocked)
        pd_poller_mark_dirty(connection->poller, connection);
    if (is_stalling(connection))
        pd_poller_check_stalls_later(connection->poller);
}
