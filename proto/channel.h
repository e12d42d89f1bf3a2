/* One end of a connection: a stream of bytes over a socket, or over a pair of
 * rings. With rings the socket stays open, to carry wake-ups and to report the
 * other end's death. Nothing here blocks.
 *
 * Threads: a channel belongs to one thread at a time. */
#ifndef PD_CHANNEL_H
#define PD_CHANNEL_H

#include "common/error.h"
#include "proto/ring.h"

typedef struct {
    pd_ring requests, replies;
} pd_ring_pair;

/* Starts as {.fd = SOCKET}. */
typedef struct {
    int fd;
    pd_ring_pair *rings; /* NULL while the socket carries the data */
    pd_ring_reader reader;
    pd_ring_writer writer;
} pd_channel;

enum { PD_CHANNEL_ENDED = -1 };

/* Both return the bytes moved, 0 if they would have to wait, or PD_CHANNEL_ENDED. */
ssize_t pd_channel_send(pd_channel *channel, const struct iovec *parts, size_t count);
ssize_t pd_channel_receive(pd_channel *channel, uint8_t *to, size_t size);

/* The daemon's side: makes the rings and sends their descriptor along with `reply`. */
bool pd_channel_offer_rings(pd_channel *channel, const uint8_t *reply, size_t size, pd_error *err);

/* The client's side: like pd_channel_receive, and moves to the rings if the bytes came with them. */
ssize_t pd_channel_receive_offer(pd_channel *channel, uint8_t *to, size_t size);

/* For rings: call it when the socket is readable. False if the other end has gone. */
bool pd_channel_take_wake_ups(pd_channel *channel);

/* For rings: asks to be woken by data, by room, or by either. False if there already is some, so do not sleep. */
bool pd_channel_await(pd_channel *channel, bool wants_data, bool wants_room);

/* For rings: withdraws a request to be woken, which saves the other end a system call. */
void pd_channel_stay_awake(pd_channel *channel);

/* Leaves fd at -1. Accepts a closed channel. */
void pd_channel_close(pd_channel *channel);

#endif
