#include "agent/edit.h"

#include <inttypes.h>
#include <string.h>

#include "common/hash.h"
#include "common/tensor.h"
#include "engine/network.h"

enum { SPARE_PORTS = 3 }; /* action, log_prob and raw_action */

void *pd_edit_allocate(pd_edit *edit, size_t count, size_t size)
{
    void *memory = edit->failed ? NULL : pd_arena_alloc(&edit->arena, count, size, edit->err);

    edit->failed = !memory;
    return memory;
}

static void *new_message(pd_edit *edit, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = pd_edit_allocate(edit, 1, type->sizeof_message);

    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

#define NEW(edit, type) new_message(edit, &onnx__##type##__descriptor)

static void *copy_list(pd_edit *edit, const void *list, size_t count, size_t room)
{
    void *copy = pd_edit_allocate(edit, room, sizeof(void *));

    return copy && count ? memcpy(copy, list, count * sizeof(void *)) : copy;
}

/* Gives the list, moved if it has no room for `more`. */
static void *reserve(pd_edit *edit, void *list, size_t count, size_t more, size_t *room)
{
    if (count + more <= *room)
        return list;
    *room = 2 * (count + more);
    return copy_list(edit, list, count, *room);
}

/* ---- Names ---- */

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static uint64_t hash_name(const char *name, uint64_t hash)
{
    return pd_hash(or_empty(name), strlen(or_empty(name)), hash);
}

/* Our names count up from a hash of the model's, so it cannot have them. */
static uint64_t hash_names(const Onnx__GraphProto *graph)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < graph->n_input; i++)
        hash = hash_name(graph->input[i]->name, hash);
    for (size_t i = 0; i < graph->n_initializer; i++)
        hash = hash_name(graph->initializer[i]->name, hash);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            hash = hash_name(graph->node[i]->output[j], hash);
    return hash;
}

static char *fresh_name(pd_edit *edit)
{
    char *name = edit->failed ? NULL : pd_arena_printf(&edit->arena, edit->err, "%" PRIx64, edit->next_name++);

    edit->failed = !name;
    return name;
}

bool pd_edit_begin(pd_edit *edit, const Onnx__GraphProto *graph, pd_error *err)
{
    *edit = (pd_edit){*graph, graph, .next_name = hash_names(graph), .err = err};
    edit->graph.n_node = edit->graph.n_value_info = 0;
    edit->graph.input = copy_list(edit, graph->input, graph->n_input, graph->n_input + SPARE_PORTS);
    edit->graph.output = copy_list(edit, graph->output, graph->n_output, graph->n_output + SPARE_PORTS);
    edit->graph.initializer = reserve(edit, graph->initializer, graph->n_initializer, 1, &edit->initializer_room);
    return !edit->failed;
}

/* ---- Nodes and constants ---- */

static bool add_nodes(pd_edit *edit, Onnx__NodeProto *const nodes[], size_t count)
{
    Onnx__GraphProto *graph = &edit->graph;

    graph->node = reserve(edit, graph->node, graph->n_node, count, &edit->node_room);
    for (size_t i = 0; !edit->failed && i < count; i++)
        graph->node[graph->n_node++] = nodes[i];
    return !edit->failed;
}

bool pd_edit_add_model(pd_edit *edit)
{
    return add_nodes(edit, edit->original->node, edit->original->n_node);
}

Onnx__NodeProto *pd_edit_node(pd_edit *edit, const char *op, const char *const inputs[], size_t input_count,
                              size_t output_count)
{
    Onnx__NodeProto *node = NEW(edit, node_proto);

    if (!node)
        return NULL;
    node->op_type = (char *)op;
    node->domain = PD_OWN_DOMAIN;
    node->name = (char *)edit->subject;
    node->n_input = input_count;
    node->input = copy_list(edit, inputs, input_count, input_count);
    node->output = pd_edit_allocate(edit, output_count, sizeof *node->output);
    while (node->output && node->n_output < output_count)
        node->output[node->n_output++] = fresh_name(edit);
    return add_nodes(edit, &node, 1) ? node : NULL;
}

static Onnx__AttributeProto *set_attribute(pd_edit *edit, Onnx__NodeProto *node, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    Onnx__AttributeProto *attribute = NEW(edit, attribute_proto);

    if (!attribute)
        return NULL;
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    node->n_attribute = 1;
    node->attribute = copy_list(edit, &attribute, 1, 1);
    return attribute;
}

void pd_edit_set_int(pd_edit *edit, Onnx__NodeProto *node, const char *name, int64_t value)
{
    Onnx__AttributeProto *attribute = set_attribute(edit, node, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);

    if (attribute) {
        attribute->has_i = true;
        attribute->i = value;
    }
}

void pd_edit_set_ints(pd_edit *edit, Onnx__NodeProto *node, const char *name, int64_t *values, size_t count)
{
    Onnx__AttributeProto *attribute = set_attribute(edit, node, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);

    if (attribute) {
        attribute->n_ints = count;
        attribute->ints = values;
    }
}

static const char *add_floats(pd_edit *edit, const float *values, size_t count)
{
    Onnx__GraphProto *graph = &edit->graph;
    Onnx__TensorProto *tensor = NEW(edit, tensor_proto);
    float *copy = pd_edit_allocate(edit, count, sizeof *copy);
    int64_t *length = pd_edit_allocate(edit, 1, sizeof *length);

    graph->initializer = reserve(edit, graph->initializer, graph->n_initializer, 1, &edit->initializer_room);
    if (!length || !graph->initializer)
        return NULL;
    *length = (int64_t)count;
    tensor->name = fresh_name(edit);
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = PD_FLOAT32;
    tensor->n_dims = count != 1;
    tensor->dims = length;
    tensor->raw_data = (ProtobufCBinaryData){count * sizeof *values, memcpy(copy, values, count * sizeof *values)};
    graph->initializer[graph->n_initializer++] = tensor;
    return tensor->name;
}

/* The engine folds the reshape away, and refuses it if a size that the model leaves free does not fit. */
const char *pd_edit_row_values(pd_edit *edit, const char *x, const float *values, size_t count)
{
    const char *flat = add_floats(edit, values, count);

    if (count == 1)
        return flat;

    Onnx__NodeProto *row_shape = PD_EDIT_NODE(edit, "Shape", 1, x);
    pd_edit_set_int(edit, row_shape, "start", 1);
    return PD_EDIT_APPLY(edit, "Reshape", flat, pd_edit_result(row_shape, 0));
}

bool pd_edit_define(pd_edit *edit, const char *name, const char *value)
{
    Onnx__NodeProto *node = PD_EDIT_NODE(edit, "Identity", 1, value);

    if (node)
        node->output[0] = (char *)name;
    return node != NULL;
}

/* ---- Ports ---- */

pd_port pd_edit_describe(const Onnx__ValueInfoProto *info)
{
    pd_port port = {or_empty(info->name), .any_rank = true};

    if (!info->type || info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return port;

    const Onnx__TensorShapeProto *shape = info->type->tensor_type->shape;
    port.dtype = (pd_dtype)info->type->tensor_type->elem_type;
    port.any_rank = !shape;
    for (size_t axis = 0; shape && axis < PD_MIN(shape->n_dim, PD_MAX_RANK); axis++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];
        bool is_fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE && dim->dim_value >= 0;

        port.shape.dims[port.shape.rank++] = is_fixed ? dim->dim_value : PD_FREE;
    }
    return port;
}

static size_t position_of(Onnx__ValueInfoProto *const ports[], size_t count, const char *name)
{
    size_t position = 0;

    while (position < count && strcmp(or_empty(ports[position]->name), name) != 0)
        position++;
    return position;
}

static bool find_port(pd_edit *edit, const char *key, const char *name, bool is_input, pd_port *port)
{
    Onnx__ValueInfoProto *const *ports = is_input ? edit->original->input : edit->original->output;
    size_t count = is_input ? edit->original->n_input : edit->original->n_output;
    size_t position = *name ? position_of(ports, count, name) : 0;
    const char *kind = is_input ? "input" : "output";

    if (position == count) {
        pd_edit_refuse(edit, "%s: the model has no %s \"%.100s\"", key, kind, name);
        for (size_t i = 0; i < count; i++)
            pd_error_append(edit->err, "%s\"%s\"", i ? ", " : "; it has ", or_empty(ports[i]->name));
        return false;
    }
    *port = pd_edit_describe(ports[position]);
    return pd_dtype_is_float(port->dtype) ||
           pd_edit_refuse(edit, "%s: %s \"%s\" is %s, expected a float type", key, kind, port->name,
                          port->dtype ? pd_dtype_name(port->dtype) : "not a tensor");
}

bool pd_edit_find_input(pd_edit *edit, const char *key, const char *name, pd_port *port)
{
    return find_port(edit, key, name, true, port);
}

bool pd_edit_find_output(pd_edit *edit, const char *key, const char *name, pd_port *port)
{
    return find_port(edit, key, name, false, port);
}

int64_t pd_port_row_size(const pd_port *port)
{
    int64_t size = 1;

    for (size_t axis = 1; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] == PD_FREE || __builtin_mul_overflow(size, port->shape.dims[axis], &size))
            return PD_FREE;
    return port->any_rank ? PD_FREE : size;
}

bool pd_edit_check_count(pd_edit *edit, const char *key, size_t count, const pd_port *port)
{
    int64_t size = pd_port_row_size(port);

    return count <= 1 || size == PD_FREE || count == (size_t)size ||
           pd_edit_refuse(edit, "%s has %zu values, expected one, or %" PRId64 " for \"%s\" of shape %s", key, count,
                          size, port->name, pd_shape_format(&port->shape).text);
}

static Onnx__TensorShapeProto *new_shape(pd_edit *edit, const pd_shape *shape)
{
    Onnx__TensorShapeProto *result = NEW(edit, tensor_shape_proto);
    Onnx__TensorShapeProto__Dimension **dims = pd_edit_allocate(edit, shape->rank, sizeof *dims);

    for (size_t axis = 0; dims && axis < shape->rank; axis++) {
        dims[axis] = NEW(edit, tensor_shape_proto__dimension);
        if (dims[axis] && shape->dims[axis] != PD_FREE) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dims[axis]->dim_value = shape->dims[axis];
        }
    }
    if (edit->failed)
        return NULL;
    result->n_dim = shape->rank;
    result->dim = dims;
    return result;
}

static Onnx__ValueInfoProto *new_port(pd_edit *edit, const pd_port *port)
{
    Onnx__ValueInfoProto *info = NEW(edit, value_info_proto);
    Onnx__TypeProto *type = NEW(edit, type_proto);
    Onnx__TypeProto__Tensor *tensor = NEW(edit, type_proto__tensor);

    if (!tensor)
        return NULL;
    tensor->has_elem_type = true;
    tensor->elem_type = port->dtype;
    tensor->shape = port->any_rank ? NULL : new_shape(edit, &port->shape);
    type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type->tensor_type = tensor;
    info->name = (char *)port->name;
    info->type = type;
    return info;
}

/* An initializer would hide an input of its name from the start. It takes that name after the input has been read. */
static void postpone_initializer(pd_edit *edit, const char *name)
{
    for (size_t i = 0; i < edit->original->n_initializer; i++) {
        Onnx__TensorProto **place = &edit->graph.initializer[i];
        Onnx__TensorProto *copy = strcmp(or_empty((*place)->name), name) == 0 ? NEW(edit, tensor_proto) : NULL;

        if (copy) {
            *copy = **place;
            copy->name = fresh_name(edit);
            *place = copy;
            pd_edit_define(edit, name, copy->name);
        }
    }
}

static bool check_port_name(pd_edit *edit, const char *kind, Onnx__ValueInfoProto *const ports[], size_t count,
                            const char *name)
{
    return !edit->failed &&
           (position_of(ports, count, name) == count ||
            pd_edit_refuse(edit, "head: it adds an %s \"%s\", and the model has one too; export that by another name",
                           kind, name));
}

const char *pd_edit_add_input(pd_edit *edit, const pd_port *port)
{
    Onnx__GraphProto *graph = &edit->graph;

    if (!check_port_name(edit, "input", graph->input, graph->n_input, port->name))
        return NULL;
    graph->input[graph->n_input++] = new_port(edit, port);

    const char *alias = PD_EDIT_APPLY(edit, "Identity", port->name);
    postpone_initializer(edit, port->name);
    return alias;
}

bool pd_edit_insert_output(pd_edit *edit, size_t position, const pd_port *port, const char *value)
{
    Onnx__GraphProto *graph = &edit->graph;
    Onnx__ValueInfoProto **place = &graph->output[position];

    if (!check_port_name(edit, "output", graph->output, graph->n_output, port->name))
        return false;
    memmove(place + 1, place, (graph->n_output++ - position) * sizeof *place);
    *place = new_port(edit, port);
    return pd_edit_define(edit, port->name, value);
}

void pd_edit_remove_output(pd_edit *edit, const char *name)
{
    Onnx__GraphProto *graph = &edit->graph;
    size_t kept = 0;

    for (size_t i = 0; i < graph->n_output; i++)
        if (strcmp(or_empty(graph->output[i]->name), name) != 0)
            graph->output[kept++] = graph->output[i];
    graph->n_output = kept;
}
