/* What the other end of a connection can write: to a ring, in a frame's envelope, and in reply to libpredictd.
 * The first byte chooses which. */
#include "proto/message.h"
#include "proto/ring.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/ring/replies.h"
#include "tests/fuzz/script.h"

/* ---- The ring ---- */

enum { PIECE_MAX = 1 << 19, PERIOD = 251, STEPS_MAX = 64 };

typedef struct {
    pd_ring_writer writer;
    pd_ring_reader reader;
    size_t written, read;
    bool is_spoilt;
} pipe_state;

/* The stream from that place on. */
static uint8_t *stream_at(size_t place)
{
    static uint8_t stream[PIECE_MAX + PERIOD];

    for (size_t i = 0; stream[sizeof stream - 1] == 0; i++)
        stream[i] = (uint8_t)(1 + i % PERIOD);
    return stream + place % PERIOD;
}

static void write_piece(pipe_state *pipe, pd_span *script)
{
    size_t size = take_number(script, 3) % PIECE_MAX, cut = take_number(script, 1) % (size + 1);
    const struct iovec parts[] = {{stream_at(pipe->written), cut}, {0}, {stream_at(pipe->written + cut), size - cut}};
    bool wake;
    size_t written = pd_ring_write(&pipe->writer, parts, PD_COUNT(parts), &wake);

    require(written <= size && pipe->writer.position - pipe->writer.released < PD_RING_CAPACITY);
    require(written > 0 || size == 0 || pipe->is_spoilt || pipe->read < pipe->written);
    pipe->written += written;
}

static void read_pieces(pipe_state *pipe, pd_span *script)
{
    static uint8_t copy[PIECE_MAX];
    size_t size = 1 + take_number(script, 3) % PIECE_MAX;
    uint8_t *to = copy + PIECE_MAX - size; /* so that ASan sees an overrun */
    bool wake;

    for (size_t left = 1 + take_choice(script, 32); left > 0; left--) {
        ssize_t got = pd_ring_read(&pipe->reader, to, size, &wake);
        require(got <= (ssize_t)size);
        if (pipe->is_spoilt)
            continue;
        require(got >= 0 && (got > 0) == (pipe->read < pipe->written));
        require(memcmp(to, stream_at(pipe->read), (size_t)got) == 0);
        pipe->read += (size_t)got;
    }
}

static void await_both(pipe_state *pipe, pd_span *script)
{
    require(pd_ring_await_data(&pipe->reader) == (pipe->read == pipe->written) || pipe->is_spoilt);
    require(pd_ring_await_room(&pipe->writer) != pd_ring_has_room(&pipe->writer));
}

static void forge_size(pipe_state *pipe, pd_span *script)
{
    uint64_t line = pd_divide_up(pipe->reader.position + pipe->reader.unread, PD_CACHE_LINE) + take_number(script, 2);

    *pd_ring_size_at(pipe->reader.ring, line * PD_CACHE_LINE) = (uint32_t)take_number(script, 4);
    pipe->is_spoilt = true;
}

static void forge_release(pipe_state *pipe, pd_span *script)
{
    pipe->writer.ring->released = pipe->writer.position - take_number(script, 1 + take_choice(script, 8));
    pipe->is_spoilt = true;
}

static void write_anywhere(pipe_state *pipe, pd_span *script)
{
    size_t place = take_number(script, 3) % sizeof(pd_ring);
    const pd_span bytes = take_string(script);

    memcpy((uint8_t *)pipe->writer.ring + place, bytes.data, PD_MIN(bytes.size, sizeof(pd_ring) - place));
    pipe->is_spoilt = true;
}

static void fuzz_ring(pd_span script)
{
    static void (*const actions[])(pipe_state *, pd_span *) = {write_piece, read_pieces,   await_both,
                                                               forge_size,  forge_release, write_anywhere};
    static pd_ring ring;
    pipe_state pipe = {{&ring}, {&ring}};

    memset(&ring, 0, sizeof ring);
    for (size_t steps = 0; steps < STEPS_MAX && script.size > 0; steps++)
        actions[take_choice(&script, PD_COUNT(actions))](&pipe, &script);
}

/* ---- The envelope ---- */

/* Frame, with each body as repeated bytes, so that protobuf-c leaves them unread and counts them.
 * `begin` is a number, since protobuf-c takes any wire type for a bool. */
typedef struct {
    Pd__Wire__Frame frame;
    size_t counts[2];
    ProtobufCBinaryData *bodies[2];
    uint64_t begin;
} envelope;

static const ProtobufCMessageDescriptor *envelope_type(void)
{
    static ProtobufCMessageDescriptor type;
    static ProtobufCFieldDescriptor fields[32];

    type = pd__wire__frame__descriptor;
    type.fields = memcpy(fields, type.fields, type.n_fields * sizeof *fields);
    type.sizeof_message = sizeof(envelope);
    type.message_init = NULL;
    for (size_t i = 0; i < 2; i++) {
        fields[1 + i] = (ProtobufCFieldDescriptor){"body",
                                                   PD_REQUEST + i,
                                                   PROTOBUF_C_LABEL_REPEATED,
                                                   PROTOBUF_C_TYPE_BYTES,
                                                   offsetof(envelope, counts) + i * sizeof(size_t),
                                                   offsetof(envelope, bodies) + i * sizeof(void *)};
    }

    ProtobufCFieldDescriptor *begin = (void *)protobuf_c_message_descriptor_get_field_by_name(&type, "begin");
    begin->type = PROTOBUF_C_TYPE_UINT64;
    begin->offset = offsetof(envelope, begin);
    return &type;
}

static bool holds(pd_span span, ProtobufCBinaryData bytes)
{
    return pd_span_equal(span, (pd_span){bytes.data, bytes.len});
}

static void require_same(const pd_frame *ours, const Pd__Wire__Frame *theirs)
{
    require(ours->id == theirs->id && ours->episode == theirs->episode && ours->step == theirs->step);
    require(ours->seed == theirs->seed && ours->batch_rows == theirs->batch_rows);
    require(ours->queue_ns == theirs->queue_ns && ours->compute_ns == theirs->compute_ns);
    require(holds(ours->data, theirs->data) && holds(ours->reset, theirs->reset));
}

/* protobuf-c lets a field 0 through if its tag is padded. */
static bool is_sound(const envelope *theirs, size_t side)
{
    for (size_t i = 0; theirs && i < theirs->frame.base.n_unknown_fields; i++)
        if (theirs->frame.base.unknown_fields[i].tag == 0)
            return false;
    return theirs && theirs->counts[side] == 1 && theirs->counts[!side] == 0;
}

static void fuzz_envelope(pd_span script)
{
    size_t side = take_choice(&script, 2);
    uint8_t *bytes = malloc(PD_FRAME_PREFIX + script.size);
    pd_frame ours;
    pd_error err;

    require(bytes);
    memcpy(mempcpy(bytes, &(uint32_t){(uint32_t)script.size}, PD_FRAME_PREFIX), script.data, script.size);

    bool is_read = pd_frame_read(&ours, PD_REQUEST + side, bytes, &err);
    envelope *theirs = (envelope *)protobuf_c_message_unpack(envelope_type(), NULL, script.size, script.data);
    require(is_read == is_sound(theirs, side));
    if (is_read) {
        require(holds(ours.body, theirs->bodies[side][0]) && ours.begin == theirs->begin);
        require_same(&ours, &theirs->frame);
    }
    protobuf_c_message_free_unpacked((ProtobufCMessage *)theirs, NULL);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(pd_span) = {fuzz_ring, fuzz_envelope, fuzz_replies};
    pd_span script = {data, size};
    size_t part = take_choice(&script, PD_COUNT(parts));

    parts[part](script);
    return 0;
}
