#include "import/onnx/wire.h"

#include "common/text.h"
#include "common/unpack.h"

enum {
    NODE_OVERLOAD = 8,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,
    MESSAGES_PER_LEVEL = 3, /* a graph, its node and that one's attribute */
    SPARE_MESSAGES = 16,
};

typedef struct {
    pd_job *job;
    size_t node_count;
    const char *bad_text; /* the first field that should be text and is not */
} scan;

static bool check_field(void *context, const pd_sighting *seen)
{
    scan *s = context;
    const ProtobufCFieldDescriptor *known = seen->known;
    const pd_bytes payload = seen->field.payload;

    pd_check_nesting(s->job, (seen->depth - PD_MIN(seen->depth, SPARE_MESSAGES)) / MESSAGES_PER_LEVEL,
                     "graphs or types");
    if (seen->owner == &onnx__function_proto__descriptor && seen->field.number == FUNCTION_DEFAULT)
        return pd_scan(&onnx__attribute_proto__descriptor, payload, seen->depth + 1, check_field, s) == PD_WIRE_SOUND;
    if (known && known->descriptor == &onnx__node_proto__descriptor)
        pd_check_nodes(s->job, ++s->node_count, "nodes");
    if (known && known->type == PROTOBUF_C_TYPE_STRING && !s->bad_text && !pd_same(known->name, "doc_string") &&
        !pd_text_is_valid(payload.data, payload.size))
        s->bad_text = pd_format(s->job, "%s.%s", seen->owner->short_name, known->name);
    return true;
}

pd_wire_verdict pd_wire_check(pd_job *job, pd_bytes file)
{
    scan s = {job};
    const pd_wire_verdict verdict = pd_scan(&onnx__model_proto__descriptor, file, 0, check_field, &s);

    if (verdict == PD_WIRE_SOUND && s.bad_text)
        pd_refuse(job, "a name in it (%s) is not UTF-8 text; the file is damaged", s.bad_text);
    return verdict;
}

static bool is_a_name(const ProtobufCFieldDescriptor *member)
{
    return member->type == PROTOBUF_C_TYPE_STRING &&
           (pd_same(member->name, "name") || pd_same(member->name, "op_type") || pd_same(member->name, "domain") ||
            pd_same(member->name, "key") || pd_same(member->name, "value"));
}

/* Fills in absent names, and drops the comments: exporters put whole stack traces there. */
static void tidy(ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;

    for (const ProtobufCFieldDescriptor *member = type->fields; member < type->fields + type->n_fields; member++) {
        void *place = (char *)message + member->offset;
        const void *quantifier = (char *)message + member->quantifier_offset;

        if (member->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != member->id)
            continue;
        if (member->type == PROTOBUF_C_TYPE_STRING && pd_same(member->name, "doc_string"))
            *(char **)place = NULL;
        else if (is_a_name(member) && !*(char **)place)
            *(const char **)place = "";
        else if (member->type == PROTOBUF_C_TYPE_MESSAGE && member->label == PROTOBUF_C_LABEL_REPEATED)
            for (size_t i = 0; i < *(const size_t *)quantifier; i++)
                tidy((*(ProtobufCMessage ***)place)[i]);
        else if (member->type == PROTOBUF_C_TYPE_MESSAGE && *(ProtobufCMessage **)place)
            tidy(*(ProtobufCMessage **)place);
    }
    if (type != &onnx__node_proto__descriptor && type != &onnx__function_proto__descriptor)
        message->n_unknown_fields = 0;
}

void *pd_wire_unpack(pd_job *job, const ProtobufCMessageDescriptor *type, pd_bytes bytes)
{
    ProtobufCMessage *message = pd_unpack(type, bytes, &job->arena, job->err);

    if (!message && job->err->code == PD_PROTOCOL)
        pd_refuse(job, "it is a damaged ONNX file, or another kind of protobuf");
    if (!message)
        pd_refuse_as_arena_did(job);
    tidy(message);
    return message;
}

/* Finds the next field `number` from *at on. protobuf-c leaves its length in front of it. */
static bool next_unknown(const ProtobufCMessage *message, uint32_t number, unsigned *at, pd_bytes *payload)
{
    while (*at < message->n_unknown_fields) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[(*at)++];

        *payload = (pd_bytes){unknown->data, unknown->len};
        if (unknown->tag == number && unknown->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            return pd_take_varint(payload, &(uint64_t){0});
    }
    return false;
}

static const char *unknown_string(pd_job *job, const ProtobufCMessage *message, uint32_t number)
{
    pd_bytes text;

    return next_unknown(message, number, &(unsigned){0}, &text) ? pd_copy(job, text.data, text.size) : "";
}

const char *pd_node_overload(pd_job *job, const Onnx__NodeProto *node)
{
    return unknown_string(job, &node->base, NODE_OVERLOAD);
}

const char *pd_function_overload(pd_job *job, const Onnx__FunctionProto *function)
{
    return unknown_string(job, &function->base, FUNCTION_OVERLOAD);
}

Onnx__AttributeProto **pd_function_defaults(pd_job *job, const Onnx__FunctionProto *function, size_t *count)
{
    Onnx__AttributeProto **defaults = NULL;
    pd_bytes packed;

    *count = 0;
    for (unsigned at = 0; next_unknown(&function->base, FUNCTION_DEFAULT, &at, &packed);)
        PD_APPEND(job, defaults, *count, pd_wire_unpack(job, &onnx__attribute_proto__descriptor, packed));
    return defaults;
}
