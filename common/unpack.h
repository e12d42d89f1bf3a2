/* Unpacks protobuf from a stranger. protobuf-c recurses without bound, allocates a hundred bytes for two, cuts text at
 * a NUL, and merges a message that comes twice in quadratic time and not as protobuf says. */
#ifndef PD_UNPACK_H
#define PD_UNPACK_H

#include <protobuf-c/protobuf-c.h>

#include "common/arena.h"
#include "common/fields.h"

/* A field that has a length, as a scan meets it. */
typedef struct {
    const ProtobufCMessageDescriptor *owner;
    const ProtobufCFieldDescriptor *known; /* NULL if the schema lacks it */
    pd_field field;
    size_t depth; /* of the owner */
} pd_sighting;

/* Called before the scan enters the field. False makes the message malformed. */
typedef bool pd_scan_fn(void *context, const pd_sighting *seen);

/* Walks a message and those inside it. One that is not repeated may come only once. */
pd_wire_verdict pd_scan(const ProtobufCMessageDescriptor *type, pd_bytes packed, size_t depth, pd_scan_fn *visit,
                        void *context);

/* A scan that also refuses a NUL in text. Only for a schema that is not recursive. */
bool pd_is_sound_message(const ProtobufCMessageDescriptor *type, pd_bytes packed);

/* The message lives in the arena. NULL with PD_PROTOCOL if it is malformed, or with the arena's own reason. */
void *pd_unpack(const ProtobufCMessageDescriptor *type, pd_bytes packed, pd_arena *arena, pd_error *err);

#endif
