#include "tests/fuzz/requests/peer.h"

#include <sys/socket.h>

#include "proto/message.h"
#include "tests/fuzz/requests/audit.h"
#include "tests/fuzz/requests/rig.h"
#include "tests/fuzz/require.h"

#define WRITTEN_MAX (2 * PD_MIB)
#define READ_MAX (64 * PD_KIB)

static pd_error err;

void peer_connect(peer *self, size_t worker, bool is_local)
{
    *self = (peer){.is_connected = true, .channel.fd = rig_connect(worker, is_local)};
    self->needs_token = !is_local && rig_needs_token();
    require(pd_buffer_reserve(&self->written, 1, &err) && pd_buffer_reserve(&self->received, 1, &err));
}

void peer_open_rings(peer *self, bool (*move_clients)(void))
{
    Pd__Wire__OpenRing open_ring = PD__WIRE__OPEN_RING__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(OPEN_RING, open_ring, &open_ring);

    peer_write_request(self, (pd_frame){0}, &request);
    rig_settle(move_clients);
    self->is_lawless = false;
}

void peer_write(peer *self, pd_span bytes)
{
    if (!self->has_shut && self->written.size < WRITTEN_MAX)
        require(pd_buffer_append(&self->written, bytes.data, bytes.size, &err));
}

void peer_write_frame(peer *self, pd_frame frame)
{
    uint8_t *bytes = malloc(PD_FRAME_OVERHEAD + frame.body.size + frame.reset.size + frame.data.size);

    require(bytes);
    frame.id = ++self->last_id;

    uint8_t *data = pd_frame_write_head(&frame, PD_REQUEST, bytes);
    if (frame.data.size > 0)
        memcpy(data, frame.data.data, frame.data.size);
    peer_write(self, (pd_span){bytes, pd_frame_size(bytes)});
    free(bytes);
}

void peer_write_request(peer *self, pd_frame frame, const void *message)
{
    uint8_t body[512];

    require(protobuf_c_message_get_packed_size(message) <= sizeof body);
    frame.body = (pd_span){body, protobuf_c_message_pack(message, body)};
    peer_write_frame(self, frame);
}

bool peer_send(peer *self, size_t most)
{
    const struct iovec part = {self->written.data + self->sent, PD_MIN(most, self->written.size - self->sent)};
    ssize_t sent = part.iov_len > 0 && !self->has_shut ? pd_channel_send(&self->channel, &part, 1) : 0;

    self->sent += (size_t)PD_MAX(sent, 0);
    return sent > 0;
}

static ssize_t receive_some(peer *self, uint8_t *to, size_t size)
{
    if (!self->channel.rings) {
        ssize_t got = pd_channel_receive_offer(&self->channel, to, size);
        self->is_lawless |= self->channel.rings != NULL; /* it may have sent more on the socket */
        return got;
    }

    bool is_alive = pd_channel_take_wake_ups(&self->channel);
    ssize_t got = pd_channel_receive(&self->channel, to, size);
    return got == 0 && !is_alive ? PD_CHANNEL_ENDED : got;
}

bool peer_receive(peer *self, size_t most)
{
    static uint8_t bytes[READ_MAX];

    if (self->has_seen_end || self->is_lawless || most == 0)
        return false;

    ssize_t got = receive_some(self, bytes, PD_MIN(most, READ_MAX));
    self->has_seen_end = got == PD_CHANNEL_ENDED;
    require(got <= 0 || pd_buffer_append(&self->received, bytes, (size_t)got, &err));
    return got > 0;
}

void peer_shut(peer *self)
{
    self->has_shut = true;
    self->may_be_dropped |= self->channel.rings != NULL; /* there it reports a death */
    shutdown(self->channel.fd, SHUT_WR);
}

static ending ending_of(const peer *self)
{
    if (!self->has_seen_end) {
        require(!self->has_shut && self->sent == self->written.size);
        return STILL_OPEN;
    }
    return self->may_be_dropped ? CUT_OFF : self->has_shut ? HALF_CLOSED : DISMISSED;
}

void peer_hang_up(peer *self, bool has_settled)
{
    if (!self->is_connected)
        return;
    if (!self->is_lawless)
        audit((pd_span){self->written.data, self->sent}, pd_buffer_span(&self->received),
              has_settled ? ending_of(self) : CUT_OFF, self->needs_token);
    pd_channel_close(&self->channel);
    free(self->written.data);
    free(self->received.data);
    *self = (peer){0};
}
