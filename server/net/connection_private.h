/* What connection.c shares with reading.c. */
#ifndef PD_CONNECTION_PRIVATE_H
#define PD_CONNECTION_PRIVATE_H

#include "net/poller.h"

/* What one connection may move in a turn, so that the others' turns come soon. */
#define BYTES_PER_TURN (64 * PD_KIB)

static inline pd_pool *pool_of(const pd_connection *connection)
{
    return connection->poller->pool;
}

static inline bool is_full(const pd_connection *connection)
{
    const pd_net_limits *limits = &connection->poller->limits;

    return connection->owed >= limits->max_owed || connection->held_bytes >= limits->max_held;
}

static inline bool takes_requests(const pd_connection *connection)
{
    return connection->state == PD_OPEN || connection->state == PD_DRAINING;
}

/* Then a client that is stuck loses its connection however little it holds. */
static inline bool memory_is_short(const pd_connection *connection)
{
    return pd_poller_buffered(connection->poller) > connection->poller->limits.max_buffered / 2;
}

static inline bool holds_costly_partial(const pd_connection *connection)
{
    return connection->partial &&
           (connection->partial_size >= connection->poller->limits.max_held || memory_is_short(connection));
}

static inline uint8_t *take_partial(pd_connection *connection)
{
    uint8_t *block = connection->partial;

    if (block)
        connection->poller->unfilled -= pd_pool_footprint(block) - connection->partial_size;
    connection->partial = NULL;
    return block;
}

static inline void finish(pd_connection *connection)
{
    connection->state = PD_FINISHING;
    pd_poller_mark_dirty(connection->poller, connection);
}

#endif
