/* Cuts what a connection reads into frames. */
#include "net/connection_private.h"
#include "proto/frame.h"

#define SMALL_READ (16 * PD_KIB)
#define STRANGER_FRAME_MAX (2 * PD_KIB)

enum { RECORDS_PER_TURN = 64 };

const pd_error pd_token_is_missing = {PD_DENIED, "the daemon needs a token; name its file in $PREDICTD_TOKEN_FILE"};

bool pd_connection_may_read(const pd_connection *connection)
{
    return takes_requests(connection) && !is_full(connection) && (!connection->is_leaving || connection->partial);
}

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
