#include "agent/head.h"

#include <inttypes.h>
#include <string.h>

#include "agent/transforms.h"
#include "common/tensor.h"

#define KIND(name) PD__WIRE__HEAD__KIND__##name

static bool is_gaussian(const pd_head *head)
{
    return head->settings->kind == KIND(GAUSSIAN) || head->settings->kind == KIND(SQUASHED_GAUSSIAN);
}

/* ---- Checking ---- */

static bool check_keys(pd_edit *edit, const pd_head *head)
{
    const Pd__Wire__Head *settings = head->settings;
    bool has_values = settings->n_log_std > 0, has_output = *settings->log_std_output;

    if (!protobuf_c_enum_descriptor_get_value(&pd__wire__head__kind__descriptor, (int)settings->kind))
        return pd_edit_refuse(edit, "head.kind is %d, which names no kind", (int)settings->kind);
    if (settings->kind == KIND(MULTI_DISCRETE) && !settings->n_sizes)
        return pd_edit_refuse(edit, "head.sizes is missing; multi_discrete needs the number of logits in each group");
    if (settings->kind != KIND(MULTI_DISCRETE) && settings->n_sizes)
        return pd_edit_refuse(edit, "head.sizes is for multi_discrete alone");
    if (!is_gaussian(head)) {
        if (has_values || has_output)
            return pd_edit_refuse(edit, "head.log_std%s is for the Gaussian heads alone", has_output ? "_output" : "");
        return !head->agent->action ||
               pd_edit_refuse(edit, "action: bounds do not apply to a head that picks an index");
    }
    if (has_values == has_output)
        return pd_edit_refuse(edit, "head: a Gaussian needs either log_std or log_std_output, and has %s",
                              has_values ? "both" : "neither");
    return !(head->sampling && head->sampling->masked) || pd_edit_refuse(edit, "a Gaussian head takes no mask");
}

/* A model keeps its fixed batch of 1, which the engine's proof about rows relies on, only if every input has it. */
static int64_t declared_rows(const Onnx__GraphProto *graph, const pd_port *source)
{
    for (size_t i = 0; i < graph->n_input; i++)
        if (pd_edit_describe(graph->input[i]).shape.dims[0] != 1)
            return source->shape.dims[0] > 1 ? source->shape.dims[0] : PD_FREE;
    return 1;
}

static bool find_source(pd_edit *edit, pd_head *head)
{
    pd_port *source = &head->source;

    if (!pd_edit_find_output(edit, "head.output", head->settings->output, source) ||
        !pd_check_not_state(edit, head->agent, "head.output", source->name, false))
        return false;
    head->rows = declared_rows(edit->original, source);
    head->width = pd_port_row_size(source);
    return source->any_rank || source->shape.rank == 2 ||
           pd_edit_refuse(edit, "head.output: \"%s\" has shape %s, expected [N, actions]", source->name,
                          pd_shape_format(&source->shape).text);
}

static bool check_sizes(pd_edit *edit, pd_head *head)
{
    int64_t total = 0;

    for (size_t i = 0; i < head->settings->n_sizes; i++) {
        if (head->settings->sizes[i] == 0)
            return pd_edit_refuse(edit, "head.sizes[%zu] is 0, expected at least 1", i);
        total += head->settings->sizes[i];
    }
    if (total && head->width != PD_FREE && total != head->width)
        return pd_edit_refuse(edit, "head.sizes add up to %" PRId64 ", but \"%s\" has %" PRId64 " logits", total,
                              head->source.name, head->width);
    head->width = total ? total : head->width;
    return true;
}

static bool check_log_std(pd_edit *edit, pd_head *head)
{
    const Pd__Wire__Head *settings = head->settings;
    const char *key = "head.log_std_output";

    if (!*settings->log_std_output)
        return pd_edit_check_count(edit, "head.log_std", settings->n_log_std, &head->source) &&
               pd_check_finite(edit, "head.log_std", settings->log_std, settings->n_log_std);
    if (!pd_edit_find_output(edit, key, settings->log_std_output, &head->log_std) ||
        !pd_check_not_state(edit, head->agent, key, head->log_std.name, false))
        return false;
    if (strcmp(head->log_std.name, head->source.name) == 0)
        return pd_edit_refuse(edit, "%s: \"%s\" has the means; set head.output too", key, head->source.name);

    const pd_shape *shape = &head->log_std.shape;
    int64_t width = shape->rank ? shape->dims[shape->rank - 1] : 1;
    return (shape->rank <= 2 && (width <= 1 || head->width == PD_FREE || width == head->width)) ||
           pd_edit_refuse(edit, "%s: \"%s\" has shape %s, but the means have %s", key, head->log_std.name,
                          pd_shape_format(shape).text, pd_shape_format(&head->source.shape).text);
}

/* ---- Building ---- */

static pd_port vector_port(const pd_head *head, const char *name, pd_dtype dtype)
{
    return (pd_port){name, dtype, .shape = {1, {head->rows}}};
}

static pd_port matrix_port(const pd_head *head, const char *name, pd_dtype dtype, int64_t width)
{
    return (pd_port){name, dtype, .shape = {2, {head->rows, width}}};
}

bool pd_head_begin(pd_edit *edit, pd_head *head)
{
    if (!check_keys(edit, head) || !find_source(edit, head) || !check_sizes(edit, head) || !check_log_std(edit, head))
        return false;

    pd_port mask = matrix_port(head, "mask", PD_BOOL, head->width), epsilon = vector_port(head, "epsilon", PD_FLOAT32);
    bool takes_epsilon = head->sampling && head->settings->kind == KIND(EPSILON_GREEDY);

    edit->subject = "head";
    head->mask = head->sampling && head->sampling->masked ? pd_edit_add_input(edit, &mask) : "";
    head->epsilon = takes_epsilon ? pd_edit_add_input(edit, &epsilon) : "";
    return !edit->failed;
}

static bool draws(const pd_head *head)
{
    return head->sampling && !head->sampling->deterministic && head->settings->kind != KIND(ARGMAX);
}

static Onnx__NodeProto *add_discrete(pd_edit *edit, const pd_head *head)
{
    const Pd__Wire__Head *settings = head->settings;
    const char *inputs[] = {head->source.name, head->mask, head->epsilon};
    bool is_greedy = settings->kind == KIND(ARGMAX) || settings->kind == KIND(EPSILON_GREEDY);
    Onnx__NodeProto *node = pd_edit_node(edit, draws(head) ? "DrawIndex" : "LikeliestIndex", inputs, PD_COUNT(inputs),
                                         head->sampling ? 2 : 1);
    int64_t *sizes = pd_edit_allocate(edit, settings->n_sizes, sizeof *sizes);

    for (size_t i = 0; sizes && i < settings->n_sizes; i++)
        sizes[i] = settings->sizes[i];
    if (settings->n_sizes)
        pd_edit_set_ints(edit, node, "sizes", sizes, settings->n_sizes);
    else
        pd_edit_set_int(edit, node, "greedy", is_greedy);
    return node;
}

static Onnx__NodeProto *add_gaussian(pd_edit *edit, const pd_head *head)
{
    const Pd__Wire__Head *settings = head->settings;
    const char *mean = head->source.name, *log_std = head->log_std.name;

    edit->subject = "head.log_std";
    if (!log_std)
        log_std = pd_edit_row_values(edit, mean, settings->log_std, settings->n_log_std);
    edit->subject = "head";

    Onnx__NodeProto *node =
        PD_EDIT_NODE(edit, draws(head) ? "DrawGaussian" : "LikeliestGaussian", head->sampling ? 2 : 1, mean, log_std);
    pd_edit_set_int(edit, node, "squash", settings->kind == KIND(SQUASHED_GAUSSIAN));
    return node;
}

static pd_port action_port(const pd_head *head, const char *name)
{
    if (is_gaussian(head))
        return matrix_port(head, name, PD_FLOAT32, head->width);
    if (head->settings->n_sizes)
        return matrix_port(head, name, PD_INT64, (int64_t)head->settings->n_sizes);
    return vector_port(head, name, PD_INT64);
}

bool pd_head_finish(pd_edit *edit, const pd_head *head)
{
    const Pd__Wire__ActionBounds *bounds = head->agent->action;
    pd_port action = action_port(head, "action"), raw_action = action_port(head, "raw_action");
    pd_port log_prob = vector_port(head, "log_prob", PD_FLOAT32);

    edit->subject = "head";

    const Onnx__NodeProto *node = is_gaussian(head) ? add_gaussian(edit, head) : add_discrete(edit, head);
    const char *raw = pd_edit_result(node, 0);
    const char *bounded = bounds ? pd_bound_action(edit, bounds, &action, raw) : raw;

    pd_edit_remove_output(edit, head->source.name);
    if (head->log_std.name)
        pd_edit_remove_output(edit, head->log_std.name);
    if (!pd_edit_insert_output(edit, 0, &action, bounded) || !head->sampling)
        return !edit->failed;
    return pd_edit_insert_output(edit, 1, &log_prob, pd_edit_result(node, 1)) &&
           (!bounds || pd_edit_insert_output(edit, edit->graph.n_output, &raw_action, raw));
}
