/* A packed message in pieces. Large values stay where they lie, so weights are not copied just to be sent. */
#ifndef PD_CLIENT_PIECES_H
#define PD_CLIENT_PIECES_H

#include <protobuf-c/protobuf-c.h>
#include <sys/uio.h>

#include "common/error.h"

enum { PD_MOST_BORROWED = 128, PD_MOST_PIECES = 2 * PD_MOST_BORROWED + 1 };

/* Starts as {0}. Its owner frees `copied`. */
typedef struct {
    struct iovec at[PD_MOST_PIECES];
    size_t count, size;
    uint8_t *copied; /* what lies between the large values */
} pd_pieces;

/* `size` is the message's packed size. The result borrows from what the message points to. */
bool pd_pieces_pack(const ProtobufCMessage *message, size_t size, pd_pieces *pieces, pd_error *err);

#endif
