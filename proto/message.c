#include "proto/message.h"

#include <assert.h>

#include "common/tensor.h"

_Static_assert((int)PD__WIRE__DATA_TYPE__UINT64 == (int)PD_UINT64, "DataType and pd_dtype must agree");
_Static_assert((int)PD__WIRE__CODE__BAD_EPISODE == (int)PD_BAD_EPISODE, "Code and pd_code must agree");

void *pd_messages_make(pd_arena *arena, const ProtobufCMessageDescriptor *type, size_t count, pd_error *err)
{
    void **pointers = pd_arena_alloc(arena, count, sizeof *pointers, err);
    uint8_t *messages = pd_arena_alloc(arena, count, type->sizeof_message, err);

    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

void *pd_message_make(pd_arena *arena, const ProtobufCMessageDescriptor *type, pd_error *err)
{
    void **one = pd_messages_make(arena, type, 1, err);

    return one ? *one : NULL;
}

void pd_tensor_to_wire(pd_dtype dtype, const pd_shape *shape, Pd__Wire__Tensor *wire)
{
    pd__wire__tensor__init(wire);
    wire->dtype = (Pd__Wire__DataType)dtype;
    wire->n_shape = shape->rank;
    wire->shape = (int64_t *)shape->dims;
}

void pd_tensor_list_add(pd_tensor_list *list, pd_dtype dtype, const pd_shape *shape)
{
    assert(list->count < PD_MAX_PORTS);
    list->pointers[list->count] = &list->tensors[list->count];
    pd_tensor_to_wire(dtype, shape, &list->tensors[list->count++]);
}

static bool read_type_and_shape(const Pd__Wire__Tensor *wire, pd_shape *shape, pd_error *err)
{
    if (pd_dtype_size((pd_dtype)wire->dtype) == 0)
        return pd_fail(err, PD_BAD_INPUT, "its dtype is %d, which names no DataType", (int)wire->dtype);
    if (wire->n_shape > PD_MAX_RANK)
        return pd_fail(err, PD_BAD_INPUT, "it has %zu dimensions; the limit is %d", wire->n_shape, PD_MAX_RANK);
    shape->rank = wire->n_shape;
    for (size_t axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = wire->shape[axis];
    return true;
}

bool pd_tensor_from_wire(const Pd__Wire__Tensor *wire, pd_shape *shape, size_t *size, pd_error *err)
{
    if (!read_type_and_shape(wire, shape, err))
        return false;
    if (!pd_tensor_size((pd_dtype)wire->dtype, shape, size))
        return pd_fail(err, PD_BAD_INPUT, "its shape %s has a negative or absurd size", pd_shape_format(shape).text);
    return true;
}

bool pd_port_from_wire(const Pd__Wire__Tensor *wire, pd_port *port, pd_error *err)
{
    *port = (pd_port){.name = wire->name, .dtype = (pd_dtype)wire->dtype, .any_rank = wire->any_rank};
    return read_type_and_shape(wire, &port->shape, err);
}

/* Callers test a failure's code against PD_OK, and index tables by it. */
static pd_code code_of(const Pd__Wire__Error *error)
{
    bool is_known = protobuf_c_enum_descriptor_get_value(&pd__wire__code__descriptor, (int)error->code) != NULL;

    return is_known && error->code != PD__WIRE__CODE__OK ? (pd_code)error->code : PD_PROTOCOL;
}

Pd__Wire__Reply *pd_reply_unpack(pd_span body, Pd__Wire__Reply__KindCase expected, pd_error *err)
{
    Pd__Wire__Reply *reply = pd__wire__reply__unpack(NULL, body.size, body.data);

    if (reply && reply->kind_case == expected)
        return reply;
    if (reply && reply->kind_case == PD__WIRE__REPLY__KIND_ERROR)
        pd_fail(err, code_of(reply->error), "%s", reply->error->message);
    else
        pd_fail(err, PD_PROTOCOL, "the daemon's reply is malformed or of an unexpected kind");
    pd_reply_free(reply);
    return NULL;
}

void pd_reply_free(Pd__Wire__Reply *reply)
{
    pd__wire__reply__free_unpacked(reply, NULL);
}
