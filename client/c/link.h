/* A client's connection: sends frames, waits, and files the replies under their tickets. */
#ifndef PD_CLIENT_LINK_H
#define PD_CLIENT_LINK_H

#include "client/c/tickets.h"
#include "proto/address.h"
#include "proto/channel.h"
#include "proto/wait.h"

typedef struct {
    pd_channel channel;
    pd_options options;
    pd_tickets tickets;
    pd_waiter waiter;
    pd_buffer received;  /* the start of a frame */
    pd_buffer head;      /* of the frame being sent */
    pd_buffer unsent;    /* what an abandoned call left of its frame */
    unsigned forks;      /* the process's count when it connected */
    uint64_t generation; /* counts connections */
    bool expects_rings;
    uint64_t checked_ns;
    bool is_unreachable; /* the last attempt to connect failed */
    pd_error farewell;   /* the daemon's reason for closing this one, if it has given one */
    pd_error loss;       /* why the last connection ended */
    pd_address address;
} pd_link;

/* The waiting of one call. Starts as {0}, so that a quick call never reads the clock. */
typedef struct {
    uint64_t began_ns, consulted_ns;
    unsigned failures;
} pd_patience;

void pd_link_init(pd_link *link, const pd_address *address, const pd_options *options);

/* False once the connection is known to be lost, or belongs to the parent of a fork. */
bool pd_link_is_up(pd_link *link);

/* Connects the socket. Any frames that set the connection up are the caller's to send. */
bool pd_link_connect(pd_link *link, pd_patience *patience, pd_error *err);

/* Ends the connection, and with it the outstanding requests. */
void pd_link_drop(pd_link *link, const pd_error *reason);

/* Sends a request. parts[0] is for the frame's head, and the frame's data follows in the others. */
bool pd_link_send(pd_link *link, const pd_frame *frame, struct iovec parts[], size_t count, pd_patience *patience,
                  pd_error *err);

/* The same for a frame that is already whole. */
bool pd_link_send_whole(pd_link *link, pd_span frame, pd_patience *patience, pd_error *err);

/* Sends a request without data whose reply does not matter: now, or with later calls. Never waits. */
void pd_link_post(pd_link *link, const pd_frame *frame);

/* Waits until the slot is no longer awaited. Fails only by a timeout or an interruption. */
bool pd_link_await(pd_link *link, const pd_slot *slot, pd_patience *patience, pd_error *err);

/* Reads once, without waiting, and files any replies. True if bytes came. */
bool pd_link_poll(pd_link *link);

/* Notices a daemon that has gone, at the cost of a system call if it has not looked for `every_ns`. */
void pd_link_check_alive(pd_link *link, uint64_t every_ns);

/* For a caller's own event loop: asks to be woken through the socket, and withdraws that. */
bool pd_link_may_sleep(pd_link *link);
void pd_link_woke(pd_link *link);

void pd_link_free(pd_link *link);

#endif
