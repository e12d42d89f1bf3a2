/* The graph is copied, and a function's body is copied once for each call, with
 * names of its own. Tensors' data is shared between the copies. */
#include "import/onnx/functions.h"

#include "import/map.h"
#include "import/onnx/wire.h"

#define COPY(job, message) pd_copy(job, message, sizeof *(message))
#define INLINED "nodes once its functions are inlined"
#define NESTED "functions call themselves, or"

typedef struct {
    pd_job *job;
    pd_map functions, sizes; /* by signature */
    size_t call_count, node_count, depth;
} inliner;

/* What names mean inside one call. */
typedef struct {
    const char *prefix; /* for the body's own names; "" outside any function */
    pd_map arguments, attributes;
} scope;

static void copy_nodes(inliner *in, const scope *s, Onnx__NodeProto *const *nodes, size_t count,
                       Onnx__GraphProto *into);

static const char *signature(pd_job *job, const char *domain, const char *name, const char *overload)
{
    return pd_format(job, "%s::%s::%s", pd_same(domain, "ai.onnx") ? "" : domain, name, overload);
}

static const char *callee_of(pd_job *job, const Onnx__NodeProto *node)
{
    return signature(job, node->domain, node->op_type, pd_node_overload(job, node));
}

/* What the nodes will come to, subgraphs aside. It lets a few lines that stand for billions be refused at once. */
static size_t inlined_size(inliner *in, Onnx__NodeProto *const *nodes, size_t count, size_t depth)
{
    size_t total = count;

    pd_check_nesting(in->job, depth, NESTED);
    for (size_t i = 0; i < count; i++) {
        const char *callee = callee_of(in->job, nodes[i]);
        const Onnx__FunctionProto *function = pd_map_get(&in->functions, callee);
        const size_t *size = pd_map_get(&in->sizes, callee);

        if (function && !size) {
            size = PD_NEW(in->job, size_t, inlined_size(in, function->node, function->n_node, depth + 1));
            pd_map_put(in->job, &in->sizes, callee, size);
        }
        total += size ? *size : 0;
        pd_check_nodes(in->job, total, INLINED);
    }
    return total;
}

static char *rename_value(inliner *in, const scope *s, char *name)
{
    char *argument = pd_map_get(&s->arguments, name);

    return argument ? argument : *name && *s->prefix ? pd_format(in->job, "%s%s", s->prefix, name) : name;
}

static char **rename_values(inliner *in, const scope *s, char *const *names, size_t count)
{
    char **renamed = pd_alloc(in->job, count, sizeof *renamed);

    for (size_t i = 0; i < count; i++)
        renamed[i] = rename_value(in, s, names[i]);
    return renamed;
}

static Onnx__ValueInfoProto **rename_ports(inliner *in, const scope *s, Onnx__ValueInfoProto *const *ports,
                                           size_t count)
{
    Onnx__ValueInfoProto **renamed = pd_alloc(in->job, count, sizeof *renamed);

    for (size_t i = 0; i < count; i++) {
        renamed[i] = COPY(in->job, ports[i]);
        renamed[i]->name = rename_value(in, s, ports[i]->name);
    }
    return renamed;
}

static Onnx__TensorProto *rename_tensor(inliner *in, const scope *s, const Onnx__TensorProto *tensor)
{
    Onnx__TensorProto *renamed = COPY(in->job, tensor);

    renamed->name = rename_value(in, s, tensor->name);
    return renamed;
}

static Onnx__GraphProto *copy_graph(inliner *in, const scope *s, const Onnx__GraphProto *graph)
{
    Onnx__GraphProto *copy = COPY(in->job, graph);

    copy->input = rename_ports(in, s, graph->input, graph->n_input);
    copy->output = rename_ports(in, s, graph->output, graph->n_output);
    PD_NEW_ARRAY(in->job, copy->initializer, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++)
        copy->initializer[i] = rename_tensor(in, s, graph->initializer[i]);
    PD_NEW_ARRAY(in->job, copy->sparse_initializer, graph->n_sparse_initializer);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        Onnx__SparseTensorProto *sparse = copy->sparse_initializer[i] = COPY(in->job, graph->sparse_initializer[i]);
        if (sparse->values)
            sparse->values = rename_tensor(in, s, sparse->values);
    }
    copy->n_node = 0;
    copy_nodes(in, s, graph->node, graph->n_node, copy);
    return copy;
}

/* NULL if it refers to an attribute that the call left out. */
static Onnx__AttributeProto *copy_attribute(inliner *in, const scope *s, const Onnx__AttributeProto *attribute)
{
    const bool is_reference = !pd_same(attribute->ref_attr_name, "");
    const Onnx__AttributeProto *source =
        is_reference ? pd_map_get(&s->attributes, attribute->ref_attr_name) : attribute;

    if (!source)
        return NULL;
    Onnx__AttributeProto *copy = COPY(in->job, source);
    copy->name = attribute->name;
    /* A graph that the caller passed in has the caller's names already. */
    if (copy->g)
        copy->g = copy_graph(in, is_reference ? &(scope){""} : s, copy->g);
    return copy;
}

static Onnx__NodeProto *copy_node(inliner *in, const scope *s, const Onnx__NodeProto *node)
{
    Onnx__NodeProto *copy = COPY(in->job, node);

    pd_check_nodes(in->job, ++in->node_count, INLINED);
    if (*node->name)
        copy->name = pd_format(in->job, "%s%s", s->prefix, node->name);
    copy->input = rename_values(in, s, node->input, node->n_input);
    copy->output = rename_values(in, s, node->output, node->n_output);
    copy->n_attribute = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        Onnx__AttributeProto *attribute = copy_attribute(in, s, node->attribute[i]);
        if (attribute)
            PD_APPEND(in->job, copy->attribute, copy->n_attribute, attribute);
    }
    return copy;
}

static void bind_attributes(pd_job *job, scope *s, Onnx__AttributeProto *const *attributes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pd_map_put(job, &s->attributes, attributes[i]->name, attributes[i]);
}

static void inline_call(inliner *in, const Onnx__NodeProto *call, const Onnx__FunctionProto *function,
                        Onnx__GraphProto *into)
{
    scope s = {pd_format(in->job, "%s#%zu/", function->name, in->call_count++)};
    size_t default_count;
    Onnx__AttributeProto **defaults = pd_function_defaults(in->job, function, &default_count);

    if (call->n_input > function->n_input || call->n_output > function->n_output)
        pd_refuse(in->job, "function %s is called with more inputs or outputs than it has", function->name);
    bind_attributes(in->job, &s, defaults, default_count);
    bind_attributes(in->job, &s, call->attribute, call->n_attribute);
    for (size_t i = 0; i < function->n_input; i++)
        pd_map_put(in->job, &s.arguments, function->input[i], i < call->n_input ? call->input[i] : "");
    for (size_t i = 0; i < call->n_output; i++) {
        const char *bound = pd_map_get(&s.arguments, function->output[i]); /* an input, or an earlier output */

        if (*call->output[i] && bound)
            PD_APPEND(in->job, into->node, into->n_node, pd_new_identity(in->job, bound, call->output[i]));
        else if (*call->output[i])
            pd_map_put(in->job, &s.arguments, function->output[i], call->output[i]);
    }
    copy_nodes(in, &s, function->node, function->n_node, into);
}

static void copy_nodes(inliner *in, const scope *s, Onnx__NodeProto *const *nodes, size_t count, Onnx__GraphProto *into)
{
    pd_check_nesting(in->job, ++in->depth, NESTED);
    for (size_t i = 0; i < count; i++) {
        Onnx__NodeProto *node = copy_node(in, s, nodes[i]);
        const Onnx__FunctionProto *function = pd_map_get(&in->functions, callee_of(in->job, node));

        if (function)
            inline_call(in, node, function, into);
        else
            PD_APPEND(in->job, into->node, into->n_node, node);
    }
    in->depth--;
}

/* Where both import a domain, ONNX requires that the function's operators mean the same in either version. */
static void adopt_opsets(pd_job *job, Onnx__ModelProto *model)
{
    Onnx__OperatorSetIdProto **opsets = NULL;
    size_t count = 0;

    for (size_t i = 0; i < model->n_opset_import; i++)
        PD_APPEND(job, opsets, count, model->opset_import[i]);
    model->opset_import = opsets;

    pd_map domains = {0};
    for (size_t i = 0; i < count; i++)
        pd_map_put(job, &domains, signature(job, opsets[i]->domain, "", ""), opsets[i]);
    for (size_t f = 0; f < model->n_functions; f++)
        for (size_t i = 0; i < model->functions[f]->n_opset_import; i++) {
            Onnx__OperatorSetIdProto *opset = model->functions[f]->opset_import[i];
            const char *domain = signature(job, opset->domain, "", "");

            if (!pd_map_get(&domains, domain))
                PD_APPEND(job, model->opset_import, model->n_opset_import, opset);
            pd_map_put(job, &domains, domain, opset);
        }
}

void pd_inline_functions(pd_job *job, Onnx__ModelProto *model)
{
    inliner in = {job};

    if (model->n_functions == 0)
        return;
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__FunctionProto *function = model->functions[i];
        const char *name = signature(job, function->domain, function->name, pd_function_overload(job, function));

        pd_map_put(job, &in.functions, name, function);
    }
    inlined_size(&in, model->graph->node, model->graph->n_node, 1);
    model->graph = copy_graph(&in, &(scope){""}, model->graph);
    adopt_opsets(job, model);
    model->n_functions = 0;
}
