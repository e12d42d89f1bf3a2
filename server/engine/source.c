#include "engine/source.h"

#include "common/table.h"
#include "engine/op_table.h"

enum { OLDEST_OPSET = 7 };

typedef struct {
    size_t slot;
    UT_hash_handle hh;
} name_entry;

typedef struct capture {
    size_t slot;
    struct capture *next;
} capture;

typedef struct scope {
    struct scope *parent;
    name_entry *names;
    capture *captures;
    size_t capture_count;
} scope;

typedef struct {
    const Onnx__ModelProto *model;
    const pd_source *base;
    pd_source *source;
    pd_arena *arena;
    pd_arena scratch;
    scope *scope;
    pd_error *err;
} reader;

static bool read_graph(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto);

static void *allocate(reader *r, size_t count, size_t size)
{
    return pd_arena_alloc(r->arena, count, size, r->err);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static bool bind_name(reader *r, scope *in, const char *name, size_t slot)
{
    name_entry *entry;

    HASH_FIND_STR(in->names, name, entry);
    if (!entry) {
        entry = pd_arena_alloc(&r->scratch, 1, sizeof *entry, r->err);
        if (!entry)
            return false;
        HASH_ADD_KEYPTR(hh, in->names, name, strlen(name), entry);
        if (!entry->hh.tbl)
            return pd_fail_memory(r->err);
    }
    entry->slot = slot;
    return true;
}

/* A name may be defined again, for the nodes that follow; server/agent/ relies on that. */
static bool define(reader *r, const char *name, size_t *slot)
{
    *slot = r->source->slot_count++;
    return bind_name(r, r->scope, or_empty(name), *slot);
}

/* A name found further out is bound here too, so that it is captured once. */
static bool resolve(reader *r, scope *in, const char *name, size_t *slot)
{
    name_entry *entry;

    if (!in)
        return pd_fail(r->err, PD_BAD_MODEL, "nothing computes the tensor \"%s\"; export the model again", name);
    HASH_FIND_STR(in->names, name, entry);
    if (entry) {
        *slot = entry->slot;
        return true;
    }

    capture *captured = pd_arena_alloc(&r->scratch, 1, sizeof *captured, r->err);
    if (!captured || !resolve(r, in->parent, name, slot))
        return false;
    *captured = (capture){*slot, in->captures};
    in->captures = captured;
    in->capture_count++;
    return bind_name(r, in, name, *slot);
}

static bool make_slots(reader *r, pd_slots *slots, size_t count)
{
    *slots = (pd_slots){allocate(r, count, sizeof(size_t)), count};
    return slots->at != NULL;
}

static bool read_strings(reader *r, pd_strings *strings, const ProtobufCBinaryData *from, size_t count)
{
    const char **at = allocate(r, count, sizeof *at);

    *strings = (pd_strings){at, count};
    for (size_t i = 0; at && i < count; i++) {
        at[i] = pd_arena_copy(r->arena, from[i].data, from[i].len, r->err);
        if (!at[i])
            return false;
    }
    return at != NULL;
}

static bool read_weight(reader *r, pd_weight *weight, const Onnx__TensorProto *proto)
{
    if (!pd_weight_read(weight, proto, r->arena, r->err))
        return false;
    if (weight->tensor.dtype == PD_FLOAT32 && weight->tensor.shape.rank)
        r->source->parameter_count += pd_shape_count(&weight->tensor.shape);
    return true;
}

static bool read_tensor_attribute(reader *r, pd_attribute *attribute, const Onnx__TensorProto *proto)
{
    pd_weight *weight = allocate(r, 1, sizeof *weight);

    *attribute = (pd_attribute){attribute->name, PD_ATTRIBUTE_TENSOR, .tensor = weight};
    return weight && read_weight(r, weight, proto);
}

static bool read_graph_attribute(reader *r, pd_attribute *attribute, const Onnx__GraphProto *proto)
{
    pd_source_graph *graph = allocate(r, 1, sizeof *graph);

    *attribute = (pd_attribute){attribute->name, PD_ATTRIBUTE_GRAPH, .graph = graph};
    return graph && read_graph(r, graph, proto);
}

static bool read_attribute(reader *r, pd_attribute *attribute, const Onnx__AttributeProto *proto)
{
    const char *name = attribute->name = or_empty(proto->name);

    if (proto->t)
        return read_tensor_attribute(r, attribute, proto->t);
    if (proto->g)
        return read_graph_attribute(r, attribute, proto->g);
    switch (proto->type) {
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
        *attribute = PD_INT(name, proto->i);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
        *attribute = PD_FLOAT(name, proto->f);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
        *attribute = PD_INTS(name, proto->ints, proto->n_ints);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
        *attribute = PD_FLOATS(name, proto->floats, proto->n_floats);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING:
        *attribute = PD_STRING(name, pd_arena_copy(r->arena, proto->s.data, proto->s.len, r->err));
        return attribute->string != NULL;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS:
        attribute->type = PD_ATTRIBUTE_STRINGS;
        return read_strings(r, &attribute->strings, proto->strings, proto->n_strings);
    default:
        return pd_fail(r->err, PD_BAD_MODEL, "its attribute \"%s\" is of a kind that is not supported", name);
    }
}

static bool read_attributes(reader *r, pd_source_node *node, const Onnx__NodeProto *proto)
{
    pd_attribute *at = allocate(r, proto->n_attribute, sizeof *at);

    node->attributes = (pd_attributes){at, proto->n_attribute};
    for (size_t i = 0; at && i < proto->n_attribute; i++)
        if (!read_attribute(r, &at[i], proto->attribute[i]))
            return false;
    return at != NULL;
}

static const char *plain_domain(const char *domain)
{
    return !domain || strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static bool is_in_domain(const pd_op *op, const char *domain)
{
    return strcmp(plain_domain(op->domain), domain) == 0 || (!op->domain && strcmp(domain, PD_OWN_DOMAIN) == 0);
}

static bool find_operator(reader *r, pd_source_node *node, const Onnx__NodeProto *proto)
{
    const char *domain = plain_domain(proto->domain);

    node->op = pd_op_find(or_empty(proto->op_type));
    if (!node->op || (node->op->flags & PD_OP_INTERNAL) || !is_in_domain(node->op, domain))
        return pd_fail(r->err, PD_BAD_MODEL,
                       "this operator%s%s is not supported; export the model with those in docs/operators.md",
                       *domain ? " of the domain " : "", domain);
    for (size_t i = 0; i < r->model->n_opset_import; i++)
        if (strcmp(plain_domain(r->model->opset_import[i]->domain), domain) == 0)
            node->opset = r->model->opset_import[i]->version;
    if (strcmp(domain, PD_OWN_DOMAIN) == 0)
        node->opset = PD_NEWEST_OPSET;

    /* Opset 7 changed only attributes and broadcasting, and some operators, such as Not, have no newer version. */
    if (!*domain && node->opset < OLDEST_OPSET && (proto->n_attribute || proto->n_input != 1))
        return pd_fail(r->err, PD_BAD_MODEL, "its opset is %lld; convert the model to opset %d or later",
                       (long long)node->opset, OLDEST_OPSET);
    return true;
}

static bool connect_node(reader *r, pd_source_node *node, const Onnx__NodeProto *proto)
{
    if (!make_slots(r, &node->inputs, proto->n_input) || !make_slots(r, &node->outputs, proto->n_output))
        return false;
    for (size_t i = 0; i < proto->n_input; i++) {
        node->inputs.at[i] = PD_NO_SLOT;
        if (*proto->input[i] && !resolve(r, r->scope, proto->input[i], &node->inputs.at[i]))
            return false;
    }
    for (size_t i = 0; i < proto->n_output; i++) {
        node->outputs.at[i] = PD_NO_SLOT;
        if (*proto->output[i] && !define(r, proto->output[i], &node->outputs.at[i]))
            return false;
    }
    return true;
}

static bool read_nodes(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto)
{
    graph->node_count = proto->n_node;
    graph->nodes = allocate(r, proto->n_node, sizeof *graph->nodes);
    r->source->node_count += proto->n_node;
    for (size_t i = 0; graph->nodes && i < proto->n_node; i++) {
        const Onnx__NodeProto *from = proto->node[i];
        pd_source_node *node = &graph->nodes[i];

        node->name = *or_empty(from->name) || !from->n_output ? or_empty(from->name) : from->output[0];
        if (!find_operator(r, node, from) || !read_attributes(r, node, from) || !connect_node(r, node, from)) {
            pd_error_prefix(r->err, "%s node \"%s\"", or_empty(from->op_type), node->name);
            return false;
        }
    }
    return graph->nodes != NULL;
}

/* Taking the base's spares converting them again. */
static bool take_weight(reader *r, pd_weight *weight, size_t position, const Onnx__TensorProto *proto)
{
    if (!r->base || r->scope->parent || position >= r->base->graph.weight_count)
        return read_weight(r, weight, proto);
    *weight = r->base->graph.weights[position];
    return true;
}

static bool read_weights(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto)
{
    graph->weight_count = proto->n_initializer;
    graph->weights = allocate(r, proto->n_initializer, sizeof *graph->weights);
    for (size_t i = 0; graph->weights && i < proto->n_initializer; i++) {
        const Onnx__TensorProto *from = proto->initializer[i];

        if (!take_weight(r, &graph->weights[i], i, from) || !define(r, from->name, &graph->weights[i].slot)) {
            pd_error_prefix(r->err, "weight \"%s\"", or_empty(from->name));
            return false;
        }
    }
    return graph->weights != NULL;
}

static bool read_inputs(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto)
{
    bool ok = make_slots(r, &graph->inputs, proto->n_input);

    for (size_t i = 0; ok && i < proto->n_input; i++)
        ok = define(r, proto->input[i]->name, &graph->inputs.at[i]);
    return ok;
}

static bool read_outputs(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto)
{
    bool ok = make_slots(r, &graph->outputs, proto->n_output);

    for (size_t i = 0; ok && i < proto->n_output; i++)
        ok = resolve(r, r->scope, or_empty(proto->output[i]->name), &graph->outputs.at[i]);
    return ok;
}

static bool list_captures(reader *r, pd_source_graph *graph)
{
    size_t count = 0;

    if (!make_slots(r, &graph->captures, r->scope->capture_count))
        return false;
    for (const capture *captured = r->scope->captures; captured; captured = captured->next)
        graph->captures.at[count++] = captured->slot;
    return true;
}

static bool read_graph(reader *r, pd_source_graph *graph, const Onnx__GraphProto *proto)
{
    scope inner = {.parent = r->scope};

    r->scope = &inner;
    bool ok = read_inputs(r, graph, proto) && read_weights(r, graph, proto) && read_nodes(r, graph, proto) &&
              read_outputs(r, graph, proto) && list_captures(r, graph);
    HASH_CLEAR(hh, inner.names);
    r->scope = inner.parent;
    return ok;
}

bool pd_source_read(pd_source *source, const Onnx__ModelProto *model, const pd_source *base, pd_arena *arena,
                    pd_error *err)
{
    reader r = {
        .model = model, .base = base, .source = source, .arena = arena, .scratch.limit = arena->limit, .err = err};
    bool ok = read_graph(&r, &source->graph, model->graph);

    pd_arena_free(&r.scratch);
    return ok;
}
