#include "client/c/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"

/* Far more than protobuf-c ever passes from its own stack, which is a tag and a number. */
#define WORTH_BORROWING (4 * PD_KIB)

typedef struct {
    ProtobufCBuffer buffer;
    pd_pieces *pieces;
    size_t least_borrowed;
    uint8_t *end; /* of what is copied */
} packing;

/* The last piece is always the one that is being copied into. */
static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    packing *state = PD_CONTAINER(buffer, packing, buffer);
    pd_pieces *pieces = state->pieces;

    if (size >= state->least_borrowed) {
        pieces->at[pieces->count++] = (struct iovec){(void *)data, size};
        pieces->at[pieces->count++] = (struct iovec){state->end, 0};
    } else if (size > 0) {
        state->end = mempcpy(state->end, data, size);
        pieces->at[pieces->count - 1].iov_len += size;
    }
}

bool pd_pieces_pack(const ProtobufCMessage *message, size_t size, pd_pieces *pieces, pd_error *err)
{
    uint8_t *copied = malloc(size + 1); /* the pages that are not written cost nothing */
    packing state = {{append}, pieces, PD_MAX(WORTH_BORROWING, size / PD_MOST_BORROWED + 1), copied};

    *pieces = (pd_pieces){.at = {{copied, 0}}, .count = 1, .size = size, .copied = copied};
    if (!copied)
        return pd_fail_memory(err);
    protobuf_c_message_pack_to_buffer(message, &state.buffer);
    return true;
}
