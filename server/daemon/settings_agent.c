#include "daemon/settings_agent.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/message.h"

/* A message that is being filled. */
typedef struct {
    ProtobufCMessage *message;
    pd_arena *arena;
} target;

static bool read_field(pd_yaml *in, const char *name, int value, void *context, pd_error *err);

/* ---- Scalars ---- */

static bool parse_float(const char *text, float *number, pd_error *err)
{
    const char *digits = text + (*text == '-' || *text == '+');
    char *end;

    if (strcasecmp(digits, ".inf") == 0) { /* YAML's spelling */
        *number = *text == '-' ? -INFINITY : INFINITY;
        return true;
    }
    errno = 0;
    *number = strtof(text, &end);
    if (end == text || *end || isnan(*number))
        return pd_fail(err, PD_BAD_SETTING, "expected a number");
    return !(errno && isinf(*number)) || pd_fail(err, PD_BAD_SETTING, "it is too large for float32");
}

static bool parse_count(const char *text, uint32_t *count, pd_error *err)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);

    *count = (uint32_t)number;
    return (isdigit((unsigned char)*text) && !*end && number <= UINT32_MAX) ||
           pd_fail(err, PD_BAD_SETTING, "expected a whole number");
}

static bool parse_flag(const char *text, protobuf_c_boolean *flag, pd_error *err)
{
    *flag = strcasecmp(text, "true") == 0;
    return *flag || strcasecmp(text, "false") == 0 || pd_fail(err, PD_BAD_SETTING, "expected false or true");
}

static bool spells(const char *text, const char *name)
{
    while (*name && (*text == '-' ? '_' : toupper((unsigned char)*text)) == *name) {
        text++;
        name++;
    }
    return !*text && !*name;
}

static bool parse_choice(const char *text, const ProtobufCEnumDescriptor *type, int *choice, pd_error *err)
{
    for (size_t i = 0; i < type->n_values; i++) {
        if (spells(text, type->values[i].name)) {
            *choice = type->values[i].value;
            return true;
        }
    }
    pd_fail(err, PD_BAD_SETTING, "expected");
    for (size_t i = 0; i < type->n_values; i++)
        pd_error_append(err, "%s %s", i == 0 ? "" : i + 1 < type->n_values ? "," : " or", type->values[i].name);
    for (char *letter = err->message; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return false;
}

static bool parse_scalar(const ProtobufCFieldDescriptor *field, const char *text, void *place, pd_arena *arena,
                         pd_error *err)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        return parse_float(text, place, err);
    case PROTOBUF_C_TYPE_UINT32:
        return parse_count(text, place, err);
    case PROTOBUF_C_TYPE_BOOL:
        return parse_flag(text, place, err);
    case PROTOBUF_C_TYPE_ENUM:
        return parse_choice(text, field->descriptor, place, err);
    case PROTOBUF_C_TYPE_STRING:
        return (*(char **)place = pd_arena_copy(arena, text, strlen(text), err)) != NULL;
    default:
        return pd_fail(err, PD_BAD_SETTING, "it cannot be set in this file");
    }
}

static bool read_scalar(const ProtobufCFieldDescriptor *field, const yaml_node_t *node, void *place, pd_arena *arena,
                        pd_error *err)
{
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;

    if (is_list && node->type == YAML_SEQUENCE_NODE)
        return pd_fail(err, PD_BAD_SETTING, "%s must be one flat list, in row-major order", field->name);

    const char *text = pd_yaml_text(node, field->name, err);
    if (!text || parse_scalar(field, text, place, arena, err))
        return text != NULL;
    pd_error_prefix(err, "%s is \"%.60s\"", field->name, text);
    if (is_list && strpbrk(text, ", "))
        pd_error_append(err, "; a list has brackets and commas, as in [1, 2]");
    return false;
}

/* ---- Messages ---- */

static bool fail_not_mapping(const ProtobufCFieldDescriptor *field, pd_error *err)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;

    pd_fail(err, PD_BAD_SETTING, "%s takes keys with values:", field->name);
    for (size_t i = 0; i < type->n_fields; i++)
        pd_error_append(err, "%s %s", i ? "," : "", type->fields[i].name);
    return false;
}

/* A message that starts with its kind may be written as the kind alone. */
static bool read_message(pd_yaml *in, const ProtobufCFieldDescriptor *field, int value, ProtobufCMessage **place,
                         pd_arena *arena, pd_error *err)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;
    const yaml_node_t *node = pd_yaml_visit(in, value);
    target inner = {pd_message_make(arena, type, err), arena};

    if (!inner.message)
        return false;
    *place = inner.message;
    if (node->type == YAML_SCALAR_NODE && type->fields[0].type == PROTOBUF_C_TYPE_ENUM)
        return read_field(in, type->fields[0].name, value, &inner, err);
    if (node->type != YAML_MAPPING_NODE)
        return fail_not_mapping(field, err);
    return pd_yaml_read_mapping(in, node, field->name, read_field, &inner, err);
}

static bool read_value(pd_yaml *in, const ProtobufCFieldDescriptor *field, int value, void *place, pd_arena *arena,
                       pd_error *err)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return read_message(in, field, value, place, arena, err);
    return read_scalar(field, pd_yaml_visit(in, value), place, arena, err);
}

/* A lone value is a list of one. */
static bool read_list(pd_yaml *in, const ProtobufCFieldDescriptor *field, int value, const target *to, pd_error *err)
{
    const yaml_node_t *node = pd_yaml_visit(in, value);
    bool is_sequence = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_item_t *items = is_sequence ? node->data.sequence.items.start : &value;
    size_t count = is_sequence ? (size_t)(node->data.sequence.items.top - items) : 1;
    bool holds_pointers = field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
    size_t size = holds_pointers ? sizeof(void *) : sizeof(uint32_t);
    char *list = pd_arena_alloc(to->arena, count, size, err);

    for (size_t i = 0; list && i < count; i++)
        if (!read_value(in, field, items[i], list + i * size, to->arena, err))
            return false;
    memcpy((char *)to->message + field->offset, &list, sizeof list);
    memcpy((char *)to->message + field->quantifier_offset, &count, sizeof count);
    return list != NULL;
}

const char *pd_nearest_field(const ProtobufCMessageDescriptor *type, const char *typed, const char *nearest)
{
    for (size_t i = 0; i < type->n_fields; i++)
        if (pd_yaml_slip(typed, type->fields[i].name) < pd_yaml_slip(typed, nearest))
            nearest = type->fields[i].name;
    return nearest;
}

static bool read_field(pd_yaml *in, const char *name, int value, void *context, pd_error *err)
{
    const target *to = context;
    const ProtobufCMessageDescriptor *type = to->message->descriptor;
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(type, name);

    if (!field)
        return pd_fail(err, PD_BAD_SETTING, "unknown key \"%.100s\"; did you mean \"%s\"?", name,
                       pd_nearest_field(type, name, type->fields[0].name));
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return read_list(in, field, value, to, err);
    return read_value(in, field, value, (char *)to->message + field->offset, to->arena, err);
}

bool pd_is_agent_key(const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(&pd__wire__agent__descriptor, name) != NULL;
}

bool pd_read_agent_key(pd_yaml *in, const char *name, int value, Pd__Wire__Agent **agent, pd_arena *arena,
                       pd_error *err)
{
    if (pd_yaml_is_empty(pd_yaml_visit(in, value)))
        return true;
    if (!*agent)
        *agent = pd_message_make(arena, &pd__wire__agent__descriptor, err);
    return *agent && read_field(in, name, value, &(target){&(*agent)->base, arena}, err);
}
