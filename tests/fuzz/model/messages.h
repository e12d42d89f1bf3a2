/* Changes protobuf messages of any type, field by field, so that they still parse. */
#ifndef PD_FUZZ_MESSAGES_H
#define PD_FUZZ_MESSAGES_H

#include <protobuf-c/protobuf-c.h>

#include "common/arena.h"
#include "tests/fuzz/model/dice.h"

/* Starts with only its dice set. Its arena holds every message, and the caller frees it. */
typedef struct {
    dice dice;
    pd_arena arena;
} editor;

typedef struct {
    void **at;
    size_t count;
} message_list;

void *edit_memory(editor *e, size_t count, size_t size);

/* NULL if the bytes are no such message. */
void *edit_unpack(editor *e, const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size);

void *edit_new(editor *e, const ProtobufCMessageDescriptor *type);
void *edit_clone(editor *e, const void *message);

/* The messages of that type in `root`, itself included; for NULL, all of them. */
message_list edit_find(editor *e, void *root, const ProtobufCMessageDescriptor *type);

/* One of those, or NULL. */
void *edit_pick(editor *e, void *root, const ProtobufCMessageDescriptor *type);

/* Changes one of the message's own fields. */
void edit_any_field(editor *e, void *message);

/* Adds, drops, swaps or changes an element of a list. */
void edit_field(editor *e, void *message, const char *name);

/* Makes room for one element at `place`, and returns the new array. */
void *edit_insert(editor *e, const void *array, size_t count, size_t size, size_t place);

#define EDIT_APPEND(e, array, count, value) \
    ((array) = edit_insert(e, array, count, sizeof *(array), count), (array)[count] = (value), (count)++)

#endif
