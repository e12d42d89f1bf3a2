/* Sequences of requests, from several clients, against a daemon that the input moves step by step.
 *
 * Each step is one byte for the action and one for the client, and then whatever that action takes. */
#include <unistd.h>

#include "common/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/requests/compose.h"
#include "tests/fuzz/requests/rig.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/script.h"

enum { PEERS = 4, CROWD = 34, STEPS_MAX = 100, TRAFFIC_MAX = 4 << 20, LAST_BYTES = 16 };

static peer peers[PEERS + CROWD];

static bool move_peers(void)
{
    bool moved = false;

    for (peer *each = peers; each < peers + PD_COUNT(peers); each++) {
        if (each->received.size > TRAFFIC_MAX)
            peer_hang_up(each, false);
        if (each->is_connected)
            moved |= peer_send(each, SIZE_MAX) + peer_receive(each, SIZE_MAX) > 0;
    }
    return moved;
}

static void settle(peer *self, pd_span *script)
{
    rig_settle(move_peers);
}

/* ---- What a client does ---- */

static void reconnect(peer *self, pd_span *script)
{
    size_t how = take_number(script, 1);

    peer_hang_up(self, false);
    peer_connect(self, how % WORKERS, !(how & 2));
    if (how & 4)
        peer_open_rings(self, move_peers);
}

static void write_anything(peer *self, pd_span *script)
{
    peer_write(self, take_string(script));
}

static void send_some(peer *self, pd_span *script)
{
    peer_send(self, take_number(script, 1));
}

static void send_all(peer *self, pd_span *script)
{
    peer_send(self, SIZE_MAX);
}

static void receive_some(peer *self, pd_span *script)
{
    peer_receive(self, take_number(script, 2));
}

static void shut(peer *self, pd_span *script)
{
    peer_shut(self);
}

static void scribble(peer *self, pd_span *script)
{
    size_t word = take_number(script, 3) % (sizeof(pd_ring_pair) / sizeof(uint32_t));

    if (!self->channel.rings)
        return;
    ((uint32_t *)self->channel.rings)[word] = (uint32_t)take_number(script, 4);
    self->is_lawless = true;
}

/* So many rings that the poller stops watching the quiet ones. That is slow, so it comes only near a script's end. */
static void bring_crowd(peer *self, pd_span *script)
{
    for (peer *each = peers + PEERS; script->size <= LAST_BYTES && each < peers + PD_COUNT(peers); each++) {
        if (!each->is_connected) {
            peer_connect(each, 0, true);
            peer_open_rings(each, move_peers);
        }
    }
}

/* ---- What the daemon does ---- */

static void take_turn(peer *self, pd_span *script)
{
    rig_turn(take_choice(script, WORKERS));
}

static void do_errand(peer *self, pd_span *script)
{
    rig_do_errand();
}

static void pass_time(peer *self, pd_span *script)
{
    static const uint64_t spans_ns[] = {100 * PD_MICROSECOND, 6 * PD_MILLISECOND, STALL_SECONDS * PD_SECOND};
    size_t span = take_choice(script, PD_COUNT(spans_ns));

    for (peer *each = peers; each < peers + PEERS; each++)
        each->may_be_dropped |= span == PD_COUNT(spans_ns) - 1;
    rig_pass_time(spans_ns[span]);
}

static void reload(peer *self, pd_span *script)
{
    model_kind kind = take_choice(script, MODELS);
    size_t how = take_number(script, 1);

    rig_install(kind, how % EDITIONS, how / EDITIONS);
}

static void shed(peer *self, pd_span *script)
{
    rig_shed(take_choice(script, WORKERS), PEERS);
}

static void drain(peer *self, pd_span *script)
{
    rig_drain();
}

static void change_token(peer *self, pd_span *script)
{
    rig_ask_for_token(take_choice(script, PUBLISH_TOKEN));
}

/* seeds/requests.py knows this order. */
static void (*const actions[])(peer *, pd_span *) = {
    reconnect, compose_prediction, compose_other, compose_envelope, write_anything, send_some, send_all, receive_some,
    shut,      scribble,           settle,        take_turn,        do_errand,      pass_time, reload,   shed,
    drain,     change_token,
};

static int lowest_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pd_span script = {data, size};

    rig_start();

    int free_before = lowest_free_descriptor();
    for (size_t steps = 0; steps < STEPS_MAX && script.size > 0; steps++) {
        size_t action = take_number(&script, 1), who = take_number(&script, 1);
        peer *self = &peers[who % PEERS];

        if (!self->is_connected)
            peer_connect(self, 0, true);
        (action == UINT8_MAX && who == 'C' ? bring_crowd : actions[action % PD_COUNT(actions)])(self, &script);
    }
    rig_settle(move_peers);
    for (peer *each = peers; each < peers + PD_COUNT(peers); each++)
        peer_hang_up(each, true);
    rig_stop();
    require(lowest_free_descriptor() == free_before);
    return 0;
}
