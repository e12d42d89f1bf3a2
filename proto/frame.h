/* The length prefix and the flat `Frame` envelope of predictd.proto.
 *
 * protobuf-c packs and parses the body. The envelope is read in place instead,
 * because protobuf-c would copy the tensors, and so that a body seen before
 * can be recognised by its bytes. */
#ifndef PD_FRAME_H
#define PD_FRAME_H

#include <string.h>

#include "common/error.h"

enum {
    PD_FRAME_PREFIX = 4,
    PD_FRAME_OVERHEAD = 128, /* the most that a frame adds to its spans */
};

#define PD_FRAME_MAX ((size_t)INT32_MAX) /* protobuf's own limit */

typedef struct {
    const uint8_t *data;
    size_t size;
} pd_span;

typedef enum { PD_REQUEST = 2, PD_REPLY = 3 } pd_direction; /* the body's field number */

typedef struct {
    uint64_t id;
    pd_span body, data;
    uint64_t queue_ns, compute_ns, batch_rows;
    uint64_t episode, step, begin, seed;
    pd_span reset;
} pd_frame;

/* The size of the frame that starts at `prefix`, the prefix included. */
static inline size_t pd_frame_size(const uint8_t *prefix)
{
    uint32_t length;

    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lengths and tensors travel in the CPU's byte order");
    memcpy(&length, prefix, sizeof length);
    return PD_FRAME_PREFIX + (size_t)length;
}

static inline bool pd_span_equal(pd_span a, pd_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Reads the whole frame at `prefix`. The spans point into it. */
bool pd_frame_read(pd_frame *frame, pd_direction direction, const uint8_t *prefix, pd_error *err);

/* Writes all of a frame but its data, which must follow at the returned place.
 * Needs room for the body, the reset and PD_FRAME_OVERHEAD. */
uint8_t *pd_frame_write_head(const pd_frame *frame, pd_direction direction, uint8_t *prefix);

#endif
