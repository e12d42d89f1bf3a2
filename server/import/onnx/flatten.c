#include "import/onnx/flatten.h"

#include "import/folder.h"
#include "import/map.h"
#include "import/onnx/functions.h"
#include "import/onnx/order.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wire.h"

/* The first IR version in which an initializer need not be an input. */
enum { IR_WITH_CONSTANTS = 4 };

typedef struct {
    pd_job *job;
    const char *model_path;
    size_t depth;
} flattener;

static void flatten_graph(flattener *f, Onnx__GraphProto *graph);

static void respell_domain(char **domain)
{
    if (pd_same(*domain, "ai.onnx"))
        *domain = "";
}

static void flatten_attribute(flattener *f, const Onnx__NodeProto *node, Onnx__AttributeProto *attribute)
{
    if (attribute->n_graphs || attribute->n_sparse_tensors || !pd_same(attribute->ref_attr_name, ""))
        pd_refuse(f->job, "operator %s has an attribute \"%s\" of a kind that is not supported", node->op_type,
                  attribute->name);
    if (attribute->t)
        attribute->t = pd_plain_tensor(f->job, attribute->t, f->model_path);
    for (size_t i = 0; i < attribute->n_tensors; i++)
        attribute->tensors[i] = pd_plain_tensor(f->job, attribute->tensors[i], f->model_path);
    if (attribute->sparse_tensor) {
        attribute->t = pd_dense_tensor(f->job, attribute->sparse_tensor, f->model_path);
        attribute->sparse_tensor = NULL;
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR;
        if (pd_same(attribute->name, "sparse_value"))
            attribute->name = "value";
    }
    if (attribute->g)
        flatten_graph(f, attribute->g);
}

static void flatten_node(flattener *f, Onnx__NodeProto *node)
{
    if (*pd_node_overload(f->job, node))
        pd_refuse(f->job, "it calls an overload of the function %s that it does not define", node->op_type);
    node->base.n_unknown_fields = 0;
    respell_domain(&node->domain);
    for (size_t i = 0; i < node->n_attribute; i++)
        flatten_attribute(f, node, node->attribute[i]);
}

/* Returns them by name. Of two with one name the later counts, as in ONNX Runtime. */
static pd_map flatten_initializers(flattener *f, Onnx__GraphProto *graph)
{
    const size_t dense_count = graph->n_initializer, count = dense_count + graph->n_sparse_initializer;
    Onnx__TensorProto **tensors = pd_alloc(f->job, count, sizeof *tensors);
    pd_map by_name = {0};

    for (size_t i = 0; i < count; i++) {
        tensors[i] = i < dense_count
                         ? pd_plain_tensor(f->job, graph->initializer[i], f->model_path)
                         : pd_dense_tensor(f->job, graph->sparse_initializer[i - dense_count], f->model_path);
        pd_map_put(f->job, &by_name, tensors[i]->name, tensors[i]);
    }
    graph->initializer = tensors;
    graph->n_initializer = graph->n_sparse_initializer = 0;
    for (size_t i = 0; i < count; i++)
        if (pd_map_get(&by_name, tensors[i]->name) == tensors[i])
            tensors[graph->n_initializer++] = tensors[i];
    return by_name;
}

static void flatten_graph(flattener *f, Onnx__GraphProto *graph)
{
    pd_check_nesting(f->job, ++f->depth, "graphs");

    const pd_map initializers = flatten_initializers(f, graph);
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_input; i++)
        if (!pd_map_get(&initializers, graph->input[i]->name))
            graph->input[kept++] = graph->input[i];
    graph->n_input = kept;
    graph->n_value_info = 0; /* hints, which may be stale and which any reader can infer */

    for (size_t i = 0; i < graph->n_node; i++)
        flatten_node(f, graph->node[i]);
    f->depth--;
}

void pd_onnx_flatten(pd_job *job, Onnx__ModelProto *model, const char *model_path)
{
    if (!model->graph)
        pd_refuse(job, "it holds no ONNX graph; it is truncated, or another kind of protobuf");
    if (model->n_opset_import == 0)
        pd_refuse(job, "it names no ONNX opset; it is truncated, or older than ONNX 1.0");
    if (model->graph->n_output == 0)
        pd_refuse(job, "the graph has no outputs; export it with at least one");

    pd_inline_functions(job, model);
    flatten_graph(&(flattener){job, model_path}, model->graph);
    pd_order_nodes(job, model->graph);
    for (size_t i = 0; i < model->n_opset_import; i++)
        respell_domain(&model->opset_import[i]->domain);
    model->n_training_info = 0;
    model->has_ir_version = true;
    model->ir_version = PD_MAX(model->ir_version, IR_WITH_CONSTANTS);
    pd_check_files_unchanged(job);
    if (onnx__model_proto__get_packed_size(model) > INT32_MAX)
        pd_refuse(job, "with its weights it is larger than the limit of 2 GiB");
}
