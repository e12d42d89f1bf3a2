/* Walks over the fields of a packed protobuf message, where they lie. protobuf-c would copy them. */
#ifndef PD_FIELDS_H
#define PD_FIELDS_H

#include <stdbool.h>

#include "common/util.h"

typedef enum { PD_WIRE_SOUND, PD_WIRE_TRUNCATED, PD_WIRE_MALFORMED } pd_wire_verdict;

typedef struct {
    uint32_t number;
    bool has_length;  /* it is bytes, text, a message or packed numbers */
    pd_bytes payload; /* empty for a varint */
} pd_field;

/* Each takes one from the front of *rest. */
bool pd_take_varint(pd_bytes *rest, uint64_t *value);
pd_wire_verdict pd_take_field(pd_bytes *rest, pd_field *field);

#endif
