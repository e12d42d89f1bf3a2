#include "tests/fuzz/model/messages.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/require.h"

typedef ProtobufCFieldDescriptor field;

void *edit_memory(editor *e, size_t count, size_t size)
{
    pd_error err;
    void *memory = pd_arena_alloc(&e->arena, count, size, &err);

    require(memory);
    return memory;
}

static void *allocate(void *e, size_t size)
{
    return edit_memory(e, size, 1);
}

static void leave(void *e, void *memory)
{
}

void *edit_unpack(editor *e, const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size)
{
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, leave, e}, size, data);
}

void *edit_new(editor *e, const ProtobufCMessageDescriptor *type)
{
    void *message = edit_memory(e, 1, type->sizeof_message);

    protobuf_c_message_init(type, message);
    return message;
}

void *edit_clone(editor *e, const void *message)
{
    const ProtobufCMessage *original = message;
    uint8_t *packed = edit_memory(e, protobuf_c_message_get_packed_size(original), 1);

    return edit_unpack(e, original->descriptor, packed, protobuf_c_message_pack(original, packed));
}

void *edit_insert(editor *e, const void *array, size_t count, size_t size, size_t place)
{
    uint8_t *longer = edit_memory(e, count + 1, size);

    if (count > 0) {
        memcpy(longer, array, place * size);
        memcpy(longer + (place + 1) * size, (const uint8_t *)array + place * size, (count - place) * size);
    }
    return longer;
}

static void *member(void *message, size_t offset)
{
    return (char *)message + offset;
}

static bool is_passed_over(void *message, const field *f)
{
    return (f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(uint32_t *)member(message, f->quantifier_offset) != f->id;
}

/* Only counts them if the list has no room. */
static void collect(ProtobufCMessage *message, const ProtobufCMessageDescriptor *type, message_list *found)
{
    const ProtobufCMessageDescriptor *own = message->descriptor;

    if ((!type || own == type) && found->at)
        found->at[found->count] = message;
    found->count += !type || own == type;
    for (const field *f = own->fields; f < own->fields + own->n_fields; f++) {
        void **place = member(message, f->offset);

        if (f->type != PROTOBUF_C_TYPE_MESSAGE || is_passed_over(message, f) || !*place)
            continue;
        if (f->label != PROTOBUF_C_LABEL_REPEATED)
            collect(*place, type, found);
        else
            for (size_t i = 0; i < *(size_t *)member(message, f->quantifier_offset); i++)
                collect(((void **)*place)[i], type, found);
    }
}

message_list edit_find(editor *e, void *root, const ProtobufCMessageDescriptor *type)
{
    message_list found = {0};

    collect(root, type, &found);
    found = (message_list){edit_memory(e, found.count, sizeof *found.at)};
    collect(root, type, &found);
    return found;
}

void *edit_pick(editor *e, void *root, const ProtobufCMessageDescriptor *type)
{
    const message_list found = edit_find(e, root, type);

    return found.count ? found.at[roll(&e->dice, found.count)] : NULL;
}

/* libFuzzer's own mutations know the words that the program has compared its input with. */
static ProtobufCBinaryData mutated_bytes(editor *e, const void *data, size_t size)
{
    enum { GROWTH = 24 };
    uint8_t *copy = edit_memory(e, size + GROWTH + 1, 1);

    size = LLVMFuzzerMutate(size ? memcpy(copy, data, size) : copy, size, size + GROWTH);
    copy[size] = '\0';
    return (ProtobufCBinaryData){size, copy};
}

static void change(editor *e, const field *f, void *value)
{
    ProtobufCBinaryData *bytes = value;
    char **text = value;

    switch (f->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        *(float *)value = roll_float(&e->dice);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)value = roll_float(&e->dice);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(int64_t *)value = roll_integer(&e->dice, *(int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *text = one_in(&e->dice, 3) ? "" : (char *)mutated_bytes(e, *text, *text ? strlen(*text) : 0).data;
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *bytes = mutated_bytes(e, bytes->data, bytes->len);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)value = *(void **)value ? edit_clone(e, *(void **)value) : edit_new(e, f->descriptor);
        edit_any_field(e, *(void **)value);
        break;
    default:
        *(int32_t *)value = (int32_t)roll_integer(&e->dice, *(int32_t *)value);
    }
}

/* Of the types that our schemas use. */
static size_t element_size(const field *f)
{
    static const uint8_t sizes[PROTOBUF_C_TYPE_MESSAGE + 1] = {
        [PROTOBUF_C_TYPE_INT64] = 8,
        [PROTOBUF_C_TYPE_UINT64] = 8,
        [PROTOBUF_C_TYPE_DOUBLE] = 8,
        [PROTOBUF_C_TYPE_STRING] = sizeof(char *),
        [PROTOBUF_C_TYPE_MESSAGE] = sizeof(void *),
        [PROTOBUF_C_TYPE_BYTES] = sizeof(ProtobufCBinaryData),
    };

    return sizes[f->type] ? sizes[f->type] : 4;
}

static void change_list(editor *e, const field *f, uint8_t **list, size_t *count)
{
    const size_t size = element_size(f), place = roll(&e->dice, *count), other = roll(&e->dice, *count);
    const uint8_t *before = *list;

    switch (*count ? roll(&e->dice, 6) : 0) {
    case 0:
        *list = edit_insert(e, before, *count, size, *count);
        change(e, f, *list + (*count)++ * size);
        break;
    case 1:
        *list = edit_insert(e, before, (*count)++, size, place);
        memcpy(*list + place * size, before + other * size, size);
        break;
    case 2:
        memmove(*list + place * size, before + (place + 1) * size, (--*count - place) * size);
        break;
    case 3:
        *list = edit_insert(e, before, *count, size, *count);
        memcpy(*list + place * size, before + other * size, size);
        memcpy(*list + other * size, before + place * size, size);
        break;
    default:
        change(e, f, *list + place * size);
    }
}

static void change_field(editor *e, void *message, const field *f)
{
    void *value = member(message, f->offset), *quantifier = member(message, f->quantifier_offset);

    if (f->label == PROTOBUF_C_LABEL_REPEATED) {
        change_list(e, f, value, quantifier);
        return;
    }
    if (is_passed_over(message, f))
        memset(value, 0, element_size(f));
    if (f->quantifier_offset)
        *(uint32_t *)quantifier = f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? f->id : true;
    if (f->type == PROTOBUF_C_TYPE_MESSAGE && *(void **)value && one_in(&e->dice, 2))
        *(void **)value = NULL;
    else
        change(e, f, value);
}

void edit_field(editor *e, void *message, const char *name)
{
    change_field(e, message,
                 protobuf_c_message_descriptor_get_field_by_name(((ProtobufCMessage *)message)->descriptor, name));
}

void edit_any_field(editor *e, void *message)
{
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;

    if (type->n_fields > 0)
        change_field(e, message, &type->fields[roll(&e->dice, type->n_fields)]);
}
