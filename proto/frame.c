#include "proto/frame.h"

enum { ID = 1, DATA = 4, QUEUE_NS, COMPUTE_NS, BATCH_ROWS, EPISODE, STEP, BEGIN, RESET, SEED, FIRST_UNKNOWN };
enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };

#define TAG(field, wire_type) ((field) << 3 | (wire_type))

typedef struct {
    const uint8_t *next, *end;
} reader;

static inline bool read_bits(reader *in, unsigned bits, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < bits && in->next < in->end; shift += 7) {
        uint8_t byte = *in->next++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool read_varint(reader *in, uint64_t *value)
{
    return read_bits(in, 64, value);
}

static inline bool read_span(reader *in, uint64_t size, pd_span *span)
{
    if (size > (size_t)(in->end - in->next))
        return false;
    *span = (pd_span){in->next, size};
    in->next += size;
    return true;
}

static inline bool read_bytes(reader *in, pd_span *span)
{
    uint64_t size;

    return read_bits(in, 32, &size) && read_span(in, size, span);
}

/* A newer peer may send fields that we do not know. One of ours, of the wrong type, must not pass for absent. */
static bool skip_field(reader *in, uint64_t tag)
{
    uint64_t number;
    pd_span span;

    if (tag >> 3 < FIRST_UNKNOWN)
        return false;
    switch (tag & 7) {
    case VARINT:
        return read_varint(in, &number);
    case FIXED64:
        return read_span(in, 8, &span);
    case BYTES:
        return read_bytes(in, &span);
    case FIXED32:
        return read_span(in, 4, &span);
    default:
        return false;
    }
}

static inline bool read_field(reader *in, pd_direction direction, pd_frame *frame)
{
    uint64_t tag;

    if (!read_bits(in, 32, &tag))
        return false;
    if (tag == TAG((uint64_t)direction, BYTES))
        return !frame->body.data && read_bytes(in, &frame->body); /* a second would have to be merged */
    switch (tag) {
    case TAG(ID, VARINT):
        return read_varint(in, &frame->id);
    case TAG(DATA, BYTES):
        return read_bytes(in, &frame->data);
    case TAG(QUEUE_NS, VARINT):
        return read_varint(in, &frame->queue_ns);
    case TAG(COMPUTE_NS, VARINT):
        return read_varint(in, &frame->compute_ns);
    case TAG(BATCH_ROWS, VARINT):
        return read_varint(in, &frame->batch_rows);
    case TAG(EPISODE, VARINT):
        return read_varint(in, &frame->episode);
    case TAG(STEP, VARINT):
        return read_varint(in, &frame->step);
    case TAG(BEGIN, VARINT):
        return read_varint(in, &frame->begin);
    case TAG(RESET, BYTES):
        return read_bytes(in, &frame->reset);
    case TAG(SEED, VARINT):
        return read_varint(in, &frame->seed);
    default:
        return skip_field(in, tag);
    }
}

bool pd_frame_read(pd_frame *frame, pd_direction direction, const uint8_t *prefix, pd_error *err)
{
    reader in = {prefix + PD_FRAME_PREFIX, prefix + pd_frame_size(prefix)};

    *frame = (pd_frame){.data = {in.end, 0}, .reset = {in.end, 0}};
    while (in.next < in.end)
        if (!read_field(&in, direction, frame))
            return pd_fail(err, PD_PROTOCOL, "malformed frame: it is not a Frame message of predictd.proto");
    if (!frame->body.data)
        return pd_fail(err, PD_PROTOCOL, "malformed frame: it has no %s",
                       direction == PD_REQUEST ? "request" : "reply");
    return true;
}

static inline uint8_t *write_field(uint8_t *out, uint8_t tag, uint64_t value)
{
    *out++ = tag;
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)value | 0x80;
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *write_number(uint8_t *out, uint8_t field, uint64_t value)
{
    return value ? write_field(out, TAG(field, VARINT), value) : out;
}

static inline uint8_t *write_span(uint8_t *out, uint8_t field, pd_span span)
{
    return mempcpy(write_field(out, TAG(field, BYTES), span.size), span.data, span.size);
}

uint8_t *pd_frame_write_head(const pd_frame *frame, pd_direction direction, uint8_t *prefix)
{
    uint8_t *out = prefix + PD_FRAME_PREFIX;

    out = write_number(out, ID, frame->id);
    out = write_number(out, QUEUE_NS, frame->queue_ns);
    out = write_number(out, COMPUTE_NS, frame->compute_ns);
    out = write_number(out, BATCH_ROWS, frame->batch_rows);
    out = write_number(out, EPISODE, frame->episode);
    out = write_number(out, STEP, frame->step);
    out = write_number(out, BEGIN, frame->begin);
    out = write_number(out, SEED, frame->seed);
    if (frame->reset.size)
        out = write_span(out, RESET, frame->reset);
    out = write_span(out, direction, frame->body);
    if (frame->data.size)
        out = write_field(out, TAG(DATA, BYTES), frame->data.size);

    uint32_t length = (uint32_t)((size_t)(out - prefix) - PD_FRAME_PREFIX + frame->data.size);
    memcpy(prefix, &length, sizeof length);
    return out;
}
