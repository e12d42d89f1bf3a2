/* Goes between protobuf-c's messages and our own types. */
#ifndef PD_MESSAGE_H
#define PD_MESSAGE_H

#include <predictd.pb-c.h>

#include "common/arena.h"
#include "proto/frame.h"

/* A fresh message, and the pointers of a repeated field, each to a fresh message. They live in the arena. */
void *pd_message_make(pd_arena *arena, const ProtobufCMessageDescriptor *type, pd_error *err);
void *pd_messages_make(pd_arena *arena, const ProtobufCMessageDescriptor *type, size_t count, pd_error *err);

/* A Request of one kind, as in PD_REQUEST_OF(UNLOAD, unload, &message). */
#define PD_REQUEST_OF(KIND, member, message)                                                                          \
    {                                                                                                                 \
        .base = PROTOBUF_C_MESSAGE_INIT(&pd__wire__request__descriptor), .kind_case = PD__WIRE__REQUEST__KIND_##KIND, \
        .member = (message)                                                                                           \
    }

/* Room for the `repeated Tensor` of a message that is being built. */
typedef struct {
    size_t count;
    Pd__Wire__Tensor tensors[PD_MAX_PORTS];
    Pd__Wire__Tensor *pointers[PD_MAX_PORTS];
} pd_tensor_list;

/* Both borrow the shape until the message is packed. */
void pd_tensor_to_wire(pd_dtype dtype, const pd_shape *shape, Pd__Wire__Tensor *wire);
void pd_tensor_list_add(pd_tensor_list *list, pd_dtype dtype, const pd_shape *shape);

/* Checks a stranger's description of a tensor, and gives its shape and its size in bytes. */
bool pd_tensor_from_wire(const Pd__Wire__Tensor *wire, pd_shape *shape, size_t *size, pd_error *err);

/* The port's name points into the message. */
bool pd_port_from_wire(const Pd__Wire__Tensor *wire, pd_port *port, pd_error *err);

/* Unpacks a reply of the expected kind, which the caller frees. An Error reply becomes *err. */
Pd__Wire__Reply *pd_reply_unpack(pd_span body, Pd__Wire__Reply__KindCase expected, pd_error *err);

/* Accepts NULL. */
void pd_reply_free(Pd__Wire__Reply *reply);

#endif
