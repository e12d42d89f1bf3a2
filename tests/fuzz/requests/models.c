#include "tests/fuzz/requests/models.h"

#include <onnx.pb-c.h>

#include "proto/message.h"
#include "tests/fuzz/require.h"

const char *const model_names[MODELS] = {"scale", "free", "fan", "total", "policy"};

static const float factors[EDITIONS] = {2, -4};
static pd_model_version *versions[MODELS][EDITIONS];
static pd_arena arena;
static pd_error err;

#define MAKE(type, count) pd_messages_make(&arena, &type##__descriptor, count, &err)
#define MAKE_ONE(type) pd_message_make(&arena, &type##__descriptor, &err)

static void describe_port(Onnx__ValueInfoProto *port, char *name, int64_t width)
{
    Onnx__TypeProto__Tensor *tensor = MAKE_ONE(onnx__type_proto__tensor);

    port->name = name;
    port->type = MAKE_ONE(onnx__type_proto);
    port->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    port->type->tensor_type = tensor;
    tensor->has_elem_type = true;
    tensor->elem_type = PD_FLOAT32;
    tensor->shape = MAKE_ONE(onnx__tensor_shape_proto);
    tensor->shape->dim = MAKE(onnx__tensor_shape_proto__dimension, tensor->shape->n_dim = 2);
    if (width != PD_FREE) {
        tensor->shape->dim[1]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        tensor->shape->dim[1]->dim_value = width;
    }
}

/* `names` are two inputs and an output. */
static void describe_node(Onnx__NodeProto *node, char *op, char *names[3])
{
    node->op_type = op;
    node->n_input = 2;
    node->input = names;
    node->n_output = 1;
    node->output = names + 2;
}

static void describe_factor(Onnx__TensorProto *tensor, float factor, int64_t count)
{
    float *values = pd_arena_alloc(&arena, (size_t)count, sizeof *values, &err);

    for (int64_t i = 0; i < count; i++)
        values[i] = factor;
    tensor->name = "factor";
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = PD_FLOAT32;
    tensor->n_dims = 1;
    tensor->dims = pd_arena_copy(&arena, &count, sizeof count, &err);
    tensor->raw_data = (ProtobufCBinaryData){(size_t)count * sizeof *values, (uint8_t *)values};
}

static Onnx__GraphProto *make_graph(model_kind kind, float factor)
{
    static char *scale[] = {"x", "factor", "y"}, *add[] = {"x", "sum", "next"}, *scale_sum[] = {"next", "factor", "y"};
    Onnx__GraphProto *graph = MAKE_ONE(onnx__graph_proto);
    int64_t width = kind == FREE ? PD_FREE : WIDTH;

    graph->n_node = graph->n_input = graph->n_output = kind == TOTAL ? 2 : 1;
    graph->node = MAKE(onnx__node_proto, graph->n_node);
    graph->input = MAKE(onnx__value_info_proto, graph->n_input);
    graph->output = MAKE(onnx__value_info_proto, graph->n_output);
    graph->initializer = MAKE(onnx__tensor_proto, graph->n_initializer = 1);
    describe_factor(graph->initializer[0], factor, kind == FAN ? FAN_WIDTH : 1);
    describe_port(graph->input[0], "x", kind == FAN ? 1 : width);
    describe_port(graph->output[0], "y", kind == FAN ? FAN_WIDTH : width);
    describe_node(graph->node[graph->n_node - 1], "Mul", kind == TOTAL ? scale_sum : scale);
    if (kind == TOTAL) {
        describe_port(graph->input[1], "sum", WIDTH);
        describe_port(graph->output[1], "next", WIDTH);
        describe_node(graph->node[0], "Add", add);
    }
    return graph;
}

static Pd__Wire__Agent *make_agent(model_kind kind)
{
    Pd__Wire__Agent *agent = MAKE_ONE(pd__wire__agent);

    if (kind == TOTAL) {
        agent->state = MAKE(pd__wire__state_pair, agent->n_state = 1);
        agent->state[0]->input = "sum";
        agent->state[0]->output = "next";
    } else if (kind == POLICY) {
        agent->head = MAKE_ONE(pd__wire__head);
        agent->head->kind = PD__WIRE__HEAD__KIND__CATEGORICAL;
    }
    return agent;
}

static pd_bytes pack(const ProtobufCMessage *message)
{
    uint8_t *data = pd_arena_alloc(&arena, protobuf_c_message_get_packed_size(message) + 1, 1, &err);

    return (pd_bytes){data, protobuf_c_message_pack(message, data)};
}

static pd_model_version *make_version(model_kind kind, float factor)
{
    Onnx__ModelProto *model = MAKE_ONE(onnx__model_proto);

    model->graph = make_graph(kind, factor);
    model->opset_import = MAKE(onnx__operator_set_id_proto, model->n_opset_import = 1);
    model->opset_import[0]->has_version = true;
    model->opset_import[0]->version = 17;

    const pd_version_source source = {
        .agent = pack(&make_agent(kind)->base), .options.memory_limit = 16 * PD_MIB, .max_heads = 4};
    pd_flat_model flat = {0};
    pd_model_version *version =
        pd_flat_unpack(pack(&model->base), &flat, &err) ? pd_model_version_make(&flat, &source, &err) : NULL;
    if (!version)
        fprintf(stderr, "%s\n", err.message);
    require(version);
    pd_arena_free(&arena);
    return version;
}

model_kind model_named(const char *name)
{
    model_kind kind = SCALE;

    while (kind < MODELS && strcmp(name, model_names[kind]) != 0)
        kind++;
    return kind;
}

pd_model_version *model_version(model_kind kind, size_t edition)
{
    if (!versions[kind][edition])
        versions[kind][edition] = make_version(kind, factors[edition]);
    return versions[kind][edition];
}

float model_factor(model_kind kind, uint64_t fingerprint)
{
    size_t edition = model_version(kind, 0)->fingerprint != fingerprint;

    require(model_version(kind, edition)->fingerprint == fingerprint);
    return factors[edition];
}

void models_refresh(void)
{
    for (model_kind kind = SCALE; kind < MODELS; kind++) {
        for (pd_model_version **version = versions[kind]; version < versions[kind] + EDITIONS; version++) {
            require(!*version || (*version)->references == 1);
            if (*version && (*version)->variant_count > 1) {
                pd_model_version_release(*version);
                *version = NULL;
            }
        }
    }
}
