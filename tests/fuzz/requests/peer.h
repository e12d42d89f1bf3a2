/* A client of the rig. It keeps all that it sends and receives, and has it audited when it hangs up. */
#ifndef PD_FUZZ_PEER_H
#define PD_FUZZ_PEER_H

#include "client/c/buffer.h"
#include "proto/channel.h"

enum { PEER_EPISODES = 4 };

typedef struct {
    pd_channel channel;
    pd_buffer written, received;
    size_t sent; /* of what is written */
    uint64_t last_id, steps[PEER_EPISODES];

    bool is_connected, needs_token, has_shut, has_seen_end;
    bool may_be_dropped; /* it has been still for long */
    bool is_lawless;     /* it has spoilt its own stream, and is promised nothing */
} peer;

void peer_connect(peer *self, size_t worker, bool is_local);

/* Lets the rig settle, since the rings need a quiet connection. */
void peer_open_rings(peer *self, bool (*move_clients)(void));

/* These only queue. A frame gets the next id. */
void peer_write(peer *self, pd_span bytes);
void peer_write_frame(peer *self, pd_frame frame);
void peer_write_request(peer *self, pd_frame frame, const void *message);

/* True if anything happened. */
bool peer_send(peer *self, size_t most);
bool peer_receive(peer *self, size_t most);

void peer_shut(peer *self);

/* After the rig has settled, nothing may be missing. */
void peer_hang_up(peer *self, bool has_settled);

#endif
