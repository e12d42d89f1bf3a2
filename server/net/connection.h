/* The daemon's end of a connection: cuts what comes in into frames, and queues
 * what goes out. An idle connection holds no buffer.
 *
 * Threads: it belongs to the worker whose poller it is attached to. */
#ifndef PD_CONNECTION_H
#define PD_CONNECTION_H

#include <uv.h>

#include "common/pool.h"
#include "net/listener.h"
#include "proto/channel.h"

typedef struct pd_poller pd_poller;
typedef struct pd_connection pd_connection;

/* The start of a block from the poller's pool, which is released once the bytes are sent. */
typedef struct pd_outgoing {
    struct pd_outgoing *next;
    uint8_t *data;
    size_t size;
} pd_outgoing;

/* What a connection tells its owner. */
typedef struct {
    /* A whole frame has come. To keep it, retain `block`. */
    void (*on_frame)(pd_connection *connection, const uint8_t *frame, void *block);

    /* It is about to be closed from our side; the owner may send the reason. */
    void (*on_dismissed)(pd_connection *connection, const pd_error *reason);

    /* Nothing more can be sent, so work for it may be dropped. */
    void (*on_closed)(pd_connection *connection);

    /* It is off its poller and owes nothing. The owner frees it or, if it is still open, attaches it elsewhere. */
    void (*on_detached)(pd_connection *connection);

    /* Its turn to be read is over, and more has probably come. */
    void (*on_cut_short)(pd_connection *connection);
} pd_connection_handler;

typedef enum {
    PD_OPEN,
    PD_DRAINING,  /* the daemon is stopping: it closes when it owes nothing */
    PD_FINISHING, /* the same, and it reads no more */
    PD_MOVING,    /* on its way to another poller */
    PD_CLOSED,    /* replies are dropped */
} pd_connection_state;

/* Starts with `channel` and `peer` set, and zeros. */
struct pd_connection {
    pd_channel channel;
    pd_poller *poller;
    pd_connection_state state;

    size_t owed;       /* requests that wait for their reply */
    size_t held_bytes; /* of those, and of the replies not yet sent */
    pd_outgoing *first_out, *last_out;
    uint8_t *partial; /* a frame that has not all come */
    size_t partial_size, partial_wanted;

    bool is_stranger; /* has yet to show a token, so it sends only small frames and stays on this worker */
    int events;       /* what libuv watches for */
    bool is_blocked;  /* the last send found no room */
    bool is_watched;  /* its ring is polled */
    bool is_dirty;    /* waits for the poller's flush */
    bool is_attached; /* libuv has its handle */
    bool is_leaving;  /* it is not read, so that it falls idle and can move */
    bool must_stay;   /* that was tried, and its client stopped reading */
    uint64_t active_ns, sent_ns;
    uint64_t active_scan; /* the poller's count at active_ns */
    pd_connection *prev, *next, *prev_watched, *next_watched, *next_dirty;

    /* Set instead of a socket by an owner that makes the requests itself. At a flush it takes the replies. */
    void (*on_flush)(pd_connection *connection);

    pd_peer peer;
    uv_poll_t poll;
};

extern const pd_error pd_token_is_missing;

/* On failure the caller still owns it. */
bool pd_connection_attach(pd_connection *connection, pd_poller *poller, pd_error *err);

/* Notes a request whose reply comes later, and the memory that it holds. */
static inline void pd_connection_owe(pd_connection *connection, size_t bytes)
{
    connection->owed++;
    connection->held_bytes += bytes;
}

/* Undoes pd_connection_owe(). The connection lasts at least until the next flush. */
void pd_connection_settle(pd_connection *connection, size_t bytes);

/* Queues a frame for the next flush, and takes over the caller's reference to it. */
void pd_connection_send(pd_connection *connection, pd_outgoing *outgoing);

/* Sends `reply` with a pair of rings attached, and uses them from then on. */
bool pd_connection_open_rings(pd_connection *connection, const pd_outgoing *reply, pd_error *err);

/* Reads no more, answers what it owes, gives the reason and closes. */
void pd_connection_dismiss(pd_connection *connection, const pd_error *reason);

/* For on_flush(). The caller owns the block; NULL if none is queued. */
pd_outgoing *pd_connection_take_outgoing(pd_connection *connection);

/* Has it move to another poller although its client keeps it busy. True if it is on its way. */
bool pd_connection_usher_out(pd_connection *connection);

/* Closes at once. */
void pd_connection_close(pd_connection *connection);

/* ---- For the poller ---- */

/* False while it holds so much that its client has to wait. */
bool pd_connection_may_read(const pd_connection *connection);

/* Reads a turn's worth and hands over the whole frames. True if anything came. */
bool pd_connection_read(pd_connection *connection);

/* Sends a turn's worth, then closes or moves the connection if its time has come. */
void pd_connection_flush(pd_connection *connection);

/* Takes in the requests that have come already, and closes once they are answered. */
void pd_connection_drain(pd_connection *connection);

/* Closes it if its client holds much memory and has long been still. True if it must be checked again later. */
bool pd_connection_check_stall(pd_connection *connection);

#endif
