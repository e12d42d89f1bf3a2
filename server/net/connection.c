#include "net/connection.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "net/poller.h"
#include "proto/frame.h"

/* What one connection may move in a turn, so that the others' turns come soon. */
#define SMALL_READ (16 * PD_KIB)
#define BYTES_PER_TURN (64 * PD_KIB)
enum { RECORDS_PER_TURN = 64, REPLIES_PER_SEND = 64, READS_TO_DRAIN = 256 };

/* Past these a client waits for its own requests, and cannot fill the queues that others use. */
enum { OWED_MAX = 1024, REPLY_OVERHEAD = 512 };
#define HELD_MAX (16 * PD_MIB)

#define LEAVING_BLOCKED_MAX_NS (200 * PD_MILLISECOND)

#define STRANGER_FRAME_MAX (2 * PD_KIB)

const pd_error pd_token_is_missing = {PD_DENIED, "the daemon needs a token; name its file in $PREDICTD_TOKEN_FILE"};

static pd_pool *pool_of(const pd_connection *connection)
{
    return connection->poller->pool;
}

static bool is_full(const pd_connection *connection)
{
    return connection->owed >= OWED_MAX || connection->held_bytes >= HELD_MAX;
}

static bool takes_requests(const pd_connection *connection)
{
    return connection->state == PD_OPEN || connection->state == PD_DRAINING;
}

bool pd_connection_may_read(const pd_connection *connection)
{
    return takes_requests(connection) && !is_full(connection) && (!connection->is_leaving || connection->partial);
}

/* Then a client that is stuck loses its connection however little it holds. */
static bool memory_is_short(const pd_connection *connection)
{
    return pd_poller_buffered(connection->poller) > connection->poller->limits.max_buffered / 2;
}

static bool holds_costly_partial(const pd_connection *connection)
{
    return connection->partial && (connection->partial_size >= HELD_MAX || memory_is_short(connection));
}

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

static uint8_t *take_partial(pd_connection *connection)
{
    uint8_t *block = connection->partial;

    if (block)
        connection->poller->unfilled -= pd_pool_footprint(block) - connection->partial_size;
    connection->partial = NULL;
    return block;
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

static void finish(pd_connection *connection)
{
    connection->state = PD_FINISHING;
    pd_poller_mark_dirty(connection->poller, connection);
}

void pd_connection_dismiss(pd_connection *connection, const pd_error *reason)
{
    if (!takes_requests(connection))
        return;
    connection->poller->handler->on_dismissed(connection, reason);
    finish(connection);
}

/* ---- Reading ---- */

static bool check_frame_size(const pd_connection *connection, size_t size, pd_error *err)
{
    const pd_net_limits *limits = &connection->poller->limits;

    if (connection->is_stranger && size > STRANGER_FRAME_MAX) {
        *err = pd_token_is_missing;
        return false;
    }
    if (size - PD_FRAME_PREFIX > limits->max_frame)
        return pd_fail(err, PD_PROTOCOL,
                       "a frame of %zu bytes exceeds max_frame_mb (%zu MiB); send fewer rows at a time",
                       size - PD_FRAME_PREFIX, limits->max_frame / PD_MIB);
    if (size > SMALL_READ && pd_poller_buffered(connection->poller) > limits->max_buffered)
        return pd_fail(err, PD_OVERLOADED, "the daemon has no memory to spare for a frame of %zu bytes", size);
    return true;
}

static bool keep_partial(pd_connection *connection, const uint8_t *start, size_t size, pd_error *err)
{
    size_t wanted = size < PD_FRAME_PREFIX ? PD_FRAME_PREFIX : pd_frame_size(start);

    if (!check_frame_size(connection, wanted, err))
        return false;
    connection->partial = pd_pool_take(pool_of(connection), wanted);
    if (!connection->partial)
        return pd_fail_memory(err);
    memcpy(connection->partial, start, size);
    connection->partial_size = size;
    connection->partial_wanted = wanted;
    connection->poller->unfilled += pd_pool_footprint(connection->partial) - size;
    return true;
}

static void deliver(pd_connection *connection, void *block, const uint8_t *next, size_t size)
{
    pd_error err;

    while (takes_requests(connection) && size >= PD_FRAME_PREFIX && size >= pd_frame_size(next)) {
        size_t frame_size = pd_frame_size(next);
        connection->poller->handler->on_frame(connection, next, block);
        next += frame_size;
        size -= frame_size;
    }
    if (size > 0 && takes_requests(connection) && !keep_partial(connection, next, size, &err))
        pd_connection_dismiss(connection, &err);
}

/* Small frames are read into a block that all connections share, and used where they lie. */
static ssize_t read_new_frames(pd_connection *connection)
{
    uint8_t *room = pd_poller_input_room(connection->poller, SMALL_READ);
    ssize_t got = room ? pd_channel_receive(&connection->channel, room, SMALL_READ) : PD_CHANNEL_ENDED;

    if (got > 0)
        deliver(connection, pd_poller_input_used(connection->poller, (size_t)got), room, (size_t)got);
    return got;
}

static ssize_t read_rest_of_frame(pd_connection *connection)
{
    pd_error err;
    uint8_t *block = connection->partial;
    size_t missing = connection->partial_wanted - connection->partial_size;
    ssize_t got =
        pd_channel_receive(&connection->channel, block + connection->partial_size, PD_MIN(missing, BYTES_PER_TURN));

    if (got <= 0)
        return got;
    connection->partial_size += (size_t)got;
    connection->poller->unfilled -= (size_t)got;
    if (got == (ssize_t)missing) {
        deliver(connection, take_partial(connection), block, connection->partial_size);
        pd_pool_release(pool_of(connection), block);
    } else if (!check_frame_size(connection, connection->partial_wanted, &err)) {
        pd_pool_release(pool_of(connection), take_partial(connection));
        pd_connection_dismiss(connection, &err);
    } else if (holds_costly_partial(connection)) {
        pd_poller_check_stalls_later(connection->poller);
    }
    return got;
}

/* A socket is not asked, which would cost a system call: a full read, or a small frame that it cut, is the sign. */
static bool seems_to_have_more(const pd_connection *connection, bool was_in_frame, size_t got)
{
    if (connection->channel.rings)
        return pd_ring_has_data(&connection->channel.reader);
    return was_in_frame ? connection->partial_wanted <= SMALL_READ : got == SMALL_READ;
}

bool pd_connection_read(pd_connection *connection)
{
    bool has_more = false;
    size_t total = 0;

    for (int reads = 0; reads < RECORDS_PER_TURN && total < BYTES_PER_TURN && pd_connection_may_read(connection);
         reads++) {
        const bool was_in_frame = connection->partial != NULL;
        ssize_t got = was_in_frame ? read_rest_of_frame(connection) : read_new_frames(connection);
        if (got == PD_CHANNEL_ENDED)
            finish(connection); /* a client may shut its half and still wait for replies */
        total += (size_t)PD_MAX(got, 0);
        has_more = got > 0 && seems_to_have_more(connection, was_in_frame, (size_t)got);
        if (!has_more)
            break;
    }
    if (total > 0)
        pd_poller_note_activity(connection->poller, connection);
    if (has_more || (total > 0 && connection->partial))
        connection->poller->handler->on_cut_short(connection);
    if (is_full(connection))
        pd_poller_mark_dirty(connection->poller, connection);
    return total > 0;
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

/* If the client sent anything after we closed, TCP would reset the connection and discard them. */
static bool kernel_holds_replies(const pd_connection *connection)
{
    int unsent = 0;

    return connection->state == PD_FINISHING && !connection->peer.is_local &&
           ioctl(connection->channel.fd, SIOCOUTQNSD, &unsent) == 0 && unsent > 0;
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
