#include "tests/fuzz/model/onnx_edits.h"

#include <string.h>

#include "common/convert.h"
#include "common/tensor.h"
#include "engine/op_table.h"

#define FIND(e, root, type) edit_find(e, root, &onnx__##type##__descriptor)
#define ANY(e, root, type) edit_pick(e, root, &onnx__##type##__descriptor)
#define NEW(e, type) edit_new(e, &onnx__##type##__descriptor)
#define FIXED ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE

enum { LARGEST_TENSOR = 8192 };

static const int32_t types[] = {PD_FLOAT32, PD_FLOAT32, PD_INT64,  PD_INT64,  PD_INT32,   PD_BOOL,    PD_UINT8, PD_INT8,
                                PD_INT16,   PD_UINT16,  PD_UINT32, PD_UINT64, PD_FLOAT16, PD_FLOAT64, 16};

/* ---- Tensors ---- */

static size_t width_of(const Onnx__TensorProto *tensor)
{
    const size_t width = pd_dtype_size((pd_dtype)tensor->data_type);

    return width ? width : 2;
}

/* Gives the tensor as much data as its shape needs, by repeating what it has. */
static void refill(editor *e, Onnx__TensorProto *tensor)
{
    const ProtobufCBinaryData old = tensor->raw_data;
    size_t size = width_of(tensor);

    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        if (__builtin_mul_overflow(size, tensor->dims[axis], &size) || size > LARGEST_TENSOR)
            return;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){size, edit_memory(e, size, 1)};
    for (size_t at = 0; old.len && at < size; at += old.len)
        memcpy(tensor->raw_data.data + at, old.data, PD_MIN(old.len, size - at));
}

static void retype(editor *e, Onnx__TensorProto *tensor, int32_t type)
{
    const size_t count = tensor->raw_data.len / width_of(tensor);
    const pd_dtype from = (pd_dtype)tensor->data_type;
    pd_error err;

    tensor->data_type = type;

    const ProtobufCBinaryData data = {count * width_of(tensor), edit_memory(e, count, width_of(tensor))};
    if (count && pd_dtype_size(from) && pd_dtype_size((pd_dtype)type) &&
        pd_convert(data.data, (pd_dtype)type, tensor->raw_data.data, from, count, &err))
        tensor->raw_data = data;
    refill(e, tensor);
}

static void set_element(editor *e, Onnx__TensorProto *tensor, size_t index)
{
    const size_t width = width_of(tensor);
    const float real = roll_float(&e->dice);
    int64_t integer = 0;

    if ((index + 1) * width > tensor->raw_data.len)
        return;
    memcpy(&integer, tensor->raw_data.data + index * width, width);
    integer = roll_integer(&e->dice, integer);
    memcpy(tensor->raw_data.data + index * width, tensor->data_type == PD_FLOAT32 ? (const void *)&real : &integer,
           width);
}

static void change_tensor(editor *e, Onnx__ModelProto *model)
{
    Onnx__TensorProto *tensor = ANY(e, model, tensor_proto);

    if (!tensor)
        return;
    if (one_in(&e->dice, 12)) {
        retype(e, tensor, PICK(&e->dice, types));
    } else if (one_in(&e->dice, 3)) {
        edit_field(e, tensor, "dims");
        refill(e, tensor);
    } else {
        set_element(e, tensor, roll(&e->dice, tensor->raw_data.len / width_of(tensor)));
    }
}

/* ---- Shapes and types ---- */

static void change_shape(editor *e, Onnx__ModelProto *model)
{
    const Onnx__GraphProto *graph = model->graph;
    Onnx__TensorShapeProto *shape =
        graph->n_input ? ANY(e, graph->input[roll(&e->dice, graph->n_input)], tensor_shape_proto) : NULL;

    if (!shape)
        return;
    if (shape->n_dim == 0 || one_in(&e->dice, 3)) {
        edit_field(e, shape, "dim");
        return;
    }

    const size_t axis = roll(&e->dice, shape->n_dim);
    shape->dim[axis]->value_case = FIXED;
    shape->dim[axis]->dim_value = one_in(&e->dice, axis == 0 ? 2 : 10) ? PD_FREE : roll_size(&e->dice);
}

/* Everywhere at once, so that what matched still does. */
static void replace_size(editor *e, Onnx__ModelProto *model)
{
    const message_list dims = FIND(e, model, tensor_shape_proto__dimension), tensors = FIND(e, model, tensor_proto);
    const Onnx__TensorShapeProto__Dimension *like = dims.count ? dims.at[roll(&e->dice, dims.count)] : NULL;
    const int64_t old = dims.count && like->value_case == FIXED ? like->dim_value : roll_size(&e->dice);
    const int64_t size = one_in(&e->dice, 8) ? roll_integer(&e->dice, old) : roll_size(&e->dice);

    for (size_t i = 0; i < dims.count; i++) {
        Onnx__TensorShapeProto__Dimension *dim = dims.at[i];
        if (dim->value_case == FIXED && dim->dim_value == old)
            dim->dim_value = size;
    }
    for (size_t i = 0; i < tensors.count; i++) {
        Onnx__TensorProto *tensor = tensors.at[i];
        for (size_t axis = 0; axis < tensor->n_dims; axis++)
            if (tensor->dims[axis] == old)
                tensor->dims[axis] = size;
        refill(e, tensor);
    }
}

static void replace_type(editor *e, Onnx__ModelProto *model)
{
    const message_list ports = FIND(e, model, type_proto__tensor), tensors = FIND(e, model, tensor_proto);
    const int32_t type = PICK(&e->dice, types);
    const bool is_everywhere = !one_in(&e->dice, 3);

    if (ports.count == 0)
        return;

    Onnx__TypeProto__Tensor *first = ports.at[roll(&e->dice, ports.count)];
    const int32_t old = first->elem_type;
    first->elem_type = type;
    for (size_t i = 0; is_everywhere && i < ports.count; i++)
        if (((Onnx__TypeProto__Tensor *)ports.at[i])->elem_type == old)
            ((Onnx__TypeProto__Tensor *)ports.at[i])->elem_type = type;
    for (size_t i = 0; is_everywhere && i < tensors.count; i++)
        if (((Onnx__TensorProto *)tensors.at[i])->data_type == old)
            retype(e, tensors.at[i], type);
}

/* ---- Inputs and constants ---- */

/* An initializer hides the input of the same name. */
static void freeze_input(editor *e, Onnx__ModelProto *model)
{
    Onnx__GraphProto *graph = model->graph;
    Onnx__ValueInfoProto *input = graph->n_input ? graph->input[roll(&e->dice, graph->n_input)] : NULL;
    const Onnx__TypeProto__Tensor *type = input ? ANY(e, input, type_proto__tensor) : NULL;
    Onnx__TensorProto *tensor = NEW(e, tensor_proto);

    if (!type || !type->shape)
        return;
    tensor->name = input->name;
    tensor->has_data_type = true;
    tensor->data_type = type->elem_type;
    for (Onnx__TensorShapeProto__Dimension **dim = type->shape->dim; tensor->n_dims < type->shape->n_dim; dim++)
        EDIT_APPEND(e, tensor->dims, tensor->n_dims, (*dim)->value_case == FIXED ? (*dim)->dim_value : 1);
    refill(e, tensor);
    set_element(e, tensor, 0);
    EDIT_APPEND(e, graph->initializer, graph->n_initializer, tensor);
}

static Onnx__ValueInfoProto *new_port(editor *e, char *name, int32_t dtype, const int64_t *dims, size_t rank)
{
    Onnx__ValueInfoProto *port = NEW(e, value_info_proto);
    Onnx__TypeProto__Tensor *type = NEW(e, type_proto__tensor);

    port->name = name;
    port->type = NEW(e, type_proto);
    port->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    port->type->tensor_type = type;
    type->has_elem_type = true;
    type->elem_type = dtype;
    type->shape = NEW(e, tensor_shape_proto);
    for (size_t axis = 0; axis < rank; axis++) {
        EDIT_APPEND(e, type->shape->dim, type->shape->n_dim, NEW(e, tensor_shape_proto__dimension));
        type->shape->dim[axis]->value_case = FIXED;
        type->shape->dim[axis]->dim_value = dims[axis];
    }
    return port;
}

static void thaw_constant(editor *e, Onnx__ModelProto *model)
{
    Onnx__GraphProto *graph = model->graph;

    if (graph->n_initializer == 0)
        return;

    Onnx__TensorProto **place = &graph->initializer[roll(&e->dice, graph->n_initializer)];
    Onnx__ValueInfoProto *port = new_port(e, (*place)->name, (*place)->data_type, (*place)->dims, (*place)->n_dims);
    EDIT_APPEND(e, graph->input, graph->n_input, port);
    *place = graph->initializer[--graph->n_initializer];
}

/* ---- Nodes ---- */

static char *fresh_name(editor *e)
{
    pd_error err;

    return pd_arena_printf(&e->arena, &err, "n%zx", roll(&e->dice, 1 << 16));
}

static char *any_name(editor *e, Onnx__ModelProto *model)
{
    const Onnx__GraphProto *graph = model->graph;
    const Onnx__NodeProto *node = ANY(e, model, node_proto);
    const char *name = NULL;

    if (graph->n_input && one_in(&e->dice, 3))
        name = graph->input[roll(&e->dice, graph->n_input)]->name;
    else if (node && node->n_input && !one_in(&e->dice, 3))
        name = node->input[roll(&e->dice, node->n_input)];
    else if (node && node->n_output)
        name = node->output[roll(&e->dice, node->n_output)];
    return name ? (char *)name : "";
}

static char *new_constant(editor *e, Onnx__GraphProto *graph)
{
    Onnx__TensorProto *tensor = NEW(e, tensor_proto);
    const size_t count = roll(&e->dice, 5);

    tensor->name = fresh_name(e);
    tensor->has_data_type = true;
    tensor->data_type = one_in(&e->dice, 2) ? PD_INT64 : PD_FLOAT32;
    if (one_in(&e->dice, 2))
        EDIT_APPEND(e, tensor->dims, tensor->n_dims, (int64_t)count);
    refill(e, tensor);
    for (size_t i = 0; i < count; i++)
        set_element(e, tensor, i);
    EDIT_APPEND(e, graph->initializer, graph->n_initializer, tensor);
    return tensor->name;
}

static void rewire(editor *e, Onnx__ModelProto *model)
{
    Onnx__NodeProto *node = ANY(e, model, node_proto);

    if (!node)
        return;
    if (one_in(&e->dice, 5)) {
        edit_field(e, node, one_in(&e->dice, 2) ? "input" : "output");
        return;
    }

    const size_t place = roll(&e->dice, node->n_input + 1);
    char *name = one_in(&e->dice, 3) ? new_constant(e, model->graph) : any_name(e, model);
    if (place == node->n_input)
        EDIT_APPEND(e, node->input, node->n_input, name);
    node->input[place] = name;
}

static void set_operator(editor *e, Onnx__NodeProto *node)
{
    size_t count;
    const pd_op *const *ops = pd_op_list(&count), *op = ops[roll(&e->dice, count)];

    node->op_type = (char *)op->name;
    node->domain = op->domain && strcmp(op->domain, PD_OWN_DOMAIN) == 0 ? PD_OWN_DOMAIN : (char *)op->domain;
    if (op->max_inputs != PD_VARIADIC)
        node->n_input = PD_MIN(node->n_input, (size_t)op->max_inputs);
    while (node->n_input > 0 && node->n_input < (size_t)op->min_inputs)
        EDIT_APPEND(e, node->input, node->n_input, node->input[0]);
}

static void change_operator(editor *e, Onnx__ModelProto *model)
{
    Onnx__NodeProto *node = ANY(e, model, node_proto);

    if (node)
        set_operator(e, node);
}

/* Puts an operator in front of one of a node's inputs. Those named here take part in the passes and the proof. */
static void interpose(editor *e, Onnx__ModelProto *model)
{
    static char *const common[] = {"Transpose", "Transpose", "Shape", "Flatten", "Relu", "Squeeze", "Neg"};
    Onnx__GraphProto *graph = ANY(e, model, graph_proto);
    Onnx__NodeProto *reader = ANY(e, graph, node_proto), *node = NEW(e, node_proto);

    if (!reader || reader->n_input == 0)
        return;

    char **input = &reader->input[roll(&e->dice, reader->n_input)];
    EDIT_APPEND(e, node->input, node->n_input, *input);
    EDIT_APPEND(e, node->output, node->n_output, *input = fresh_name(e));
    EDIT_APPEND(e, graph->node, graph->n_node, node);
    node->op_type = PICK(&e->dice, common);
    if (one_in(&e->dice, 2)) {
        EDIT_APPEND(e, node->input, node->n_input, new_constant(e, graph));
        set_operator(e, node);
    }
}

static void expose_output(editor *e, Onnx__ModelProto *model)
{
    Onnx__GraphProto *graph = model->graph;
    Onnx__NodeProto *node = ANY(e, model, node_proto);

    if (!node)
        return;
    if (node->n_output == 0 || one_in(&e->dice, 3))
        EDIT_APPEND(e, node->output, node->n_output, fresh_name(e));

    Onnx__ValueInfoProto *port = new_port(e, node->output[node->n_output - 1], types[roll(&e->dice, 3)], NULL, 0);
    graph->n_output *= roll(&e->dice, 2);
    EDIT_APPEND(e, graph->output, graph->n_output, port);
}

static void change_attribute(editor *e, Onnx__ModelProto *model)
{
    static const char *const fields[] = {"type", "f", "i", "s", "t", "g", "floats", "ints", "strings"};
    Onnx__AttributeProto *attribute = ANY(e, model, attribute_proto);

    if (attribute)
        edit_field(e, attribute, fields[(size_t)attribute->type < PD_COUNT(fields) ? attribute->type : 0]);
}

static void change_opset(editor *e, Onnx__ModelProto *model)
{
    Onnx__OperatorSetIdProto *opset = ANY(e, model, operator_set_id_proto);

    if (opset)
        opset->version = 6 + (int64_t)roll(&e->dice, 22);
}

static void change_lists(editor *e, Onnx__ModelProto *model)
{
    static const char *const fields[] = {"node", "node", "input", "output", "initializer"};
    Onnx__NodeProto *node = ANY(e, model, node_proto);

    if (node && one_in(&e->dice, 2))
        edit_field(e, node, "attribute");
    else
        edit_field(e, ANY(e, model, graph_proto), PICK(&e->dice, fields));
}

static void change_anything(editor *e, Onnx__ModelProto *model)
{
    edit_any_field(e, edit_pick(e, model, NULL));
}

static void change_seed(editor *e, Onnx__ModelProto *model)
{
    model->has_model_version = true;
    model->model_version = (int64_t)roll(&e->dice, 1 << 14);
}

void edit_model(editor *e, Onnx__ModelProto *model)
{
    static void (*const edits[])(editor *, Onnx__ModelProto *) = {
        change_attribute, change_attribute, change_attribute, change_attribute, change_attribute, change_tensor,
        change_tensor,    change_tensor,    change_tensor,    change_shape,     change_shape,     change_shape,
        replace_size,     replace_size,     replace_size,     replace_type,     freeze_input,     thaw_constant,
        rewire,           change_operator,  interpose,        interpose,        expose_output,    change_opset,
        change_lists,     change_anything,  change_seed,      change_seed,
    };

    PICK(&e->dice, edits)(e, model);
}

/* ---- Grafting ---- */

static void graft_attribute(editor *e, Onnx__NodeProto *node, const Onnx__NodeProto *donor)
{
    if (donor->n_attribute == 0)
        return;

    Onnx__AttributeProto *given = donor->attribute[roll(&e->dice, donor->n_attribute)];
    Onnx__AttributeProto *own = ANY(e, node, attribute_proto);
    if (own && own->type == given->type && one_in(&e->dice, 2))
        given->name = own->name;
    node->attribute = edit_insert(e, node->attribute, node->n_attribute++, sizeof *node->attribute, 0);
    node->attribute[0] = given;
}

/* The donor's node reads the output of one of ours, and those that read that now read the donor's. */
static void graft_node(editor *e, Onnx__GraphProto *graph, Onnx__NodeProto *producer, Onnx__NodeProto *node,
                       const Onnx__GraphProto *donor)
{
    if (producer->n_output == 0 || node->n_input == 0 || node->n_output == 0)
        return;
    node->output[0] = producer->output[0];
    node->input[0] = producer->output[0] = fresh_name(e);
    for (size_t i = 1; i < node->n_input; i++) {
        const char *name = node->input[i];

        node->input[i] = *name ? node->input[0] : "";
        for (size_t k = 0; k < donor->n_initializer; k++)
            if (donor->initializer[k]->name && strcmp(donor->initializer[k]->name, name) == 0) {
                node->input[i] = donor->initializer[k]->name = fresh_name(e);
                EDIT_APPEND(e, graph->initializer, graph->n_initializer, donor->initializer[k]);
            }
    }
    EDIT_APPEND(e, graph->node, graph->n_node, node);
}

void edit_graft(editor *e, Onnx__ModelProto *model, Onnx__ModelProto *donor)
{
    Onnx__GraphProto *graph = ANY(e, model, graph_proto);
    Onnx__NodeProto *node = ANY(e, graph, node_proto), *given = ANY(e, donor, node_proto);

    if (node && given && one_in(&e->dice, 3))
        graft_attribute(e, node, given);
    else if (node && given)
        graft_node(e, graph, node, given, donor->graph);
}
