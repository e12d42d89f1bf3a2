/* Walks the operations backwards, so that each knows whether its results are used. */
#include "import/graph/export.h"

typedef struct {
    pd_job *job;
    Onnx__GraphProto *main; /* holds the constants of the loops' bodies too */
    int64_t batch;
} exporter;

static void export_scope(exporter *e, const pd_scope *scope, Onnx__GraphProto *graph);

static Onnx__TensorShapeProto *export_shape(exporter *e, const pd_shape *shape)
{
    Onnx__TensorShapeProto *message = PD_MESSAGE(e->job, tensor_shape_proto);

    for (size_t axis = 0; axis < shape->rank; axis++) {
        Onnx__TensorShapeProto__Dimension *dim = PD_MESSAGE(e->job, tensor_shape_proto__dimension);

        if (shape->dims[axis] >= 0) {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim->dim_value = shape->dims[axis];
        } else if (shape->dims[axis] == e->batch) {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim->dim_param = "batch";
        }
        PD_APPEND(e->job, message->dim, message->n_dim, dim);
    }
    return message;
}

static Onnx__ValueInfoProto **export_ports(exporter *e, pd_values values)
{
    Onnx__ValueInfoProto **ports = pd_alloc(e->job, values.count, sizeof *ports);

    for (size_t i = 0; i < values.count; i++) {
        Onnx__TypeProto__Tensor *tensor = PD_MESSAGE(e->job, type_proto__tensor);

        tensor->has_elem_type = true;
        tensor->elem_type = values.at[i]->dtype;
        tensor->shape = export_shape(e, &values.at[i]->shape);
        ports[i] = PD_MESSAGE(e->job, value_info_proto);
        ports[i]->name = (char *)values.at[i]->slot->name;
        ports[i]->type = PD_MESSAGE(e->job, type_proto);
        ports[i]->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
        ports[i]->type->tensor_type = tensor;
    }
    return ports;
}

static char *use(exporter *e, pd_value *value)
{
    if (!value)
        return "";
    if (value->data && !value->slot->is_used) {
        const pd_bytes data = {(uint8_t *)value->data, pd_shape_count(&value->shape) * pd_dtype_size(value->dtype)};

        PD_APPEND(e->job, e->main->initializer, e->main->n_initializer,
                  pd_new_tensor(e->job, value->slot->name, value->dtype, value->shape.rank, value->shape.dims, data));
    }
    value->slot->is_used = true;
    return (char *)value->slot->name;
}

static bool is_needed(const pd_operation *operation)
{
    for (size_t i = 0; i < operation->outputs.count; i++)
        if (operation->outputs.at[i]->slot->is_used)
            return true;
    return false;
}

static Onnx__NodeProto *export_operation(exporter *e, const pd_operation *operation)
{
    Onnx__NodeProto *node = operation->node;

    for (size_t i = 0; i < operation->inputs.count; i++)
        PD_APPEND(e->job, node->input, node->n_input, use(e, operation->inputs.at[i]));
    for (size_t i = 0; i < operation->outputs.count; i++) {
        const pd_slot *slot = operation->outputs.at[i]->slot;
        PD_APPEND(e->job, node->output, node->n_output,
                  slot->is_used || !operation->may_omit_outputs ? (char *)slot->name : "");
    }
    if (operation->body) {
        Onnx__GraphProto *body = node->attribute[0]->g = PD_MESSAGE(e->job, graph_proto);

        body->name = node->name;
        export_scope(e, operation->body, body);
    }
    return node;
}

static void export_scope(exporter *e, const pd_scope *scope, Onnx__GraphProto *graph)
{
    graph->n_input = scope->inputs.count;
    graph->input = export_ports(e, scope->inputs);
    graph->n_output = scope->outputs.count;
    graph->output = export_ports(e, scope->outputs);

    PD_NEW_ARRAY(e->job, graph->node, scope->operation_count);
    graph->node += scope->operation_count;
    for (size_t i = scope->operation_count; i-- > 0;)
        if (is_needed(scope->operations[i])) {
            *--graph->node = export_operation(e, scope->operations[i]);
            graph->n_node++;
        }
}

Onnx__ModelProto *pd_export(pd_builder *builder, const char *name)
{
    pd_job *job = builder->job;
    Onnx__ModelProto *model = PD_MESSAGE(job, model_proto);
    Onnx__OperatorSetIdProto *opset = PD_MESSAGE(job, operator_set_id_proto);

    model->has_ir_version = opset->has_version = true;
    model->ir_version = PD_OPSET_IR_VERSION;
    model->producer_name = "predictd-import";
    model->producer_version = PD_VERSION;
    opset->domain = "";
    opset->version = PD_OPSET;
    PD_APPEND(job, model->opset_import, model->n_opset_import, opset);

    model->graph = PD_MESSAGE(job, graph_proto);
    model->graph->name = (char *)name;
    export_scope(&(exporter){job, model->graph, builder->scope->inputs.at[0]->shape.dims[0]}, builder->scope,
                 model->graph);
    return model;
}

void pd_set_metadata(pd_job *job, Onnx__ModelProto *model, const char *key, const char *value)
{
    Onnx__StringStringEntryProto *entry = PD_MESSAGE(job, string_string_entry_proto);

    entry->key = (char *)key;
    entry->value = (char *)value;
    PD_APPEND(job, model->metadata_props, model->n_metadata_props, entry);
}
