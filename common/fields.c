#include "common/fields.h"

enum { VARINT = 0, FIXED64 = 1, WITH_LENGTH = 2, FIXED32 = 5 };

static bool take(pd_bytes *rest, uint64_t size, pd_bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (pd_bytes){rest->data, size};
    *rest = (pd_bytes){rest->data + size, rest->size - size};
    return true;
}

bool pd_take_varint(pd_bytes *rest, uint64_t *value)
{
    pd_bytes byte;

    *value = 0;
    for (unsigned shift = 0; shift < 64 && take(rest, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.data & 0x7F) << shift;
        if (!(*byte.data & 0x80))
            return true;
    }
    return false;
}

pd_wire_verdict pd_take_field(pd_bytes *rest, pd_field *field)
{
    uint64_t tag, value;
    bool is_whole;

    if (!pd_take_varint(rest, &tag))
        return PD_WIRE_TRUNCATED;

    const unsigned type = tag & 7;
    *field = (pd_field){(uint32_t)(tag >> 3), type == WITH_LENGTH, {rest->data, 0}};
    if (field->number == 0 || tag > UINT32_MAX) /* protobuf-c would drop the high bits, and see another field */
        return PD_WIRE_MALFORMED;
    if (type == VARINT)
        is_whole = pd_take_varint(rest, &value);
    else if (type == WITH_LENGTH)
        is_whole = pd_take_varint(rest, &value) && take(rest, value, &field->payload);
    else if (type == FIXED32 || type == FIXED64)
        is_whole = take(rest, type == FIXED32 ? 4 : 8, &field->payload);
    else
        return PD_WIRE_MALFORMED;
    return is_whole ? PD_WIRE_SOUND : PD_WIRE_TRUNCATED;
}
