/* One worker's connections: finds those with something to read, flushes their
 * replies, and sleeps when told to.
 *
 * Rings are scanned at every turn. The libuv loop costs a system call, so it
 * runs at every turn only while clients are using sockets. A socket that alone
 * is talking is taken out of the loop and read directly, which spares both ends
 * the cost of epoll: a third of a round trip.
 *
 * Threads: a poller belongs to its worker. */
#ifndef PD_POLLER_H
#define PD_POLLER_H

#include "net/connection.h"

enum { PD_DIRECT_STREAK = 16 };

typedef struct {
    size_t max_frame;
    size_t max_buffered; /* in the pool, past which large frames are turned away unread */

    /* Of one connection. Past these a client waits for its own requests, and cannot fill the queues that others use. */
    size_t max_owed, max_held;

    uint64_t stall_ns; /* how long a client that has had to stop sending may go without reading */
} pd_net_limits;

/* Starts with its first four members set, and then pd_poller_start(). */
struct pd_poller {
    uv_loop_t *loop;
    pd_pool *pool;
    const pd_connection_handler *handler;
    pd_net_limits limits;

    uint64_t now_ns; /* when this turn began */
    uint64_t loop_due_ns, sockets_active_until_ns, cooled_ns;
    uint64_t scans; /* of its rings */
    bool found_work;

    pd_connection *last_socket; /* the last that sent something */
    unsigned streak;            /* of reads from it, with no other socket and no sleep between */

    uint8_t *input;
    size_t input_used;
    size_t unfilled; /* of the blocks of frames that have not all come, which costs nothing yet */

    pd_connection *connections, *watched, *first_dirty, *last_dirty;
    size_t connection_count, watched_count;
    uv_timer_t stall_timer;

    uint64_t period_began_ns;
    size_t active_count; /* connections that have sent something in this period */
    size_t to_shed;      /* so many of them detach as soon as they are idle */
};

void pd_poller_start(pd_poller *poller);

/* Reads what has come, taking up to `looks` looks at the rings. True if there was anything to do. */
bool pd_poller_poll(pd_poller *poller, uint64_t now_ns, unsigned looks);

/* Sends the queued replies. True if any connection needed it. */
bool pd_poller_flush(pd_poller *poller);

/* Returns when there may be something to do, or at `until_ns`. */
void pd_poller_sleep(pd_poller *poller, uint64_t until_ns);

/* The memory that requests and replies take. */
static inline size_t pd_poller_buffered(const pd_poller *poller)
{
    return poller->pool->in_use - poller->unfilled;
}

/* Starts a new period of counting active connections, in which it gives away `to_shed`. */
void pd_poller_begin_period(pd_poller *poller, uint64_t now_ns, size_t to_shed);

void pd_poller_drain(pd_poller *poller);

/* Every connection must have detached. The loop must run once more. */
void pd_poller_stop(pd_poller *poller);

/* ---- For its connections ---- */

void pd_poller_add(pd_poller *poller, pd_connection *connection);
void pd_poller_remove(pd_poller *poller, pd_connection *connection);
void pd_poller_watch(pd_poller *poller, pd_connection *connection);
void pd_poller_unwatch(pd_poller *poller, pd_connection *connection);
void pd_poller_mark_dirty(pd_poller *poller, pd_connection *connection);
void pd_poller_note_activity(pd_poller *poller, pd_connection *connection);
bool pd_poller_sheds_one(pd_poller *poller);
void pd_poller_check_stalls_later(pd_poller *poller);

/* Whether the poller reads this socket itself, so that libuv should not watch it. */
static inline bool pd_poller_reads_directly(const pd_poller *poller, const pd_connection *connection)
{
    return connection == poller->last_socket && poller->streak >= PD_DIRECT_STREAK;
}

/* Room in the shared input block, and the block once `size` bytes of that are used. */
uint8_t *pd_poller_input_room(pd_poller *poller, size_t size);
void *pd_poller_input_used(pd_poller *poller, size_t size);

#endif
