#include "http/question.h"

#include <inttypes.h>

#include "common/tensor.h"
#include "http/datatype.h"
#include "http/member.h"
#include "http/parameters.h"

#define PACKED_MAX (16 * PD_KIB) /* unpacks within a worker's scratch memory */

typedef struct {
    pd_question *question;
    const pd_http_body *body;
    pd_arena *arena;
    size_t next_list, next_binary;
} reader;

/* Ignoring one of these would give a wrong answer. */
static bool refuse_extensions(json_object *parameters, pd_error *err)
{
    static const char *const keys[] = {"shared_memory_region", "classification"};

    for (size_t i = 0; i < PD_COUNT(keys); i++)
        if (pd_member_is_given(parameters, keys[i]))
            return pd_fail(err, PD_BAD_INPUT, "predictd lacks the extension that \"%s\" belongs to", keys[i]);
    return true;
}

static bool get_tensors(json_object *root, const char *key, json_object **list, size_t *count, pd_error *err)
{
    if (!pd_member(root, key, json_type_array, list, err))
        return false;
    *count = *list ? json_object_array_length(*list) : 0;
    if (*count > PD_MAX_PORTS)
        return pd_fail(err, PD_BAD_INPUT, "the request has more than %d %s", PD_MAX_PORTS, key);
    for (size_t i = 0; i < *count; i++)
        if (!json_object_is_type(json_object_array_get_idx(*list, i), json_type_object))
            return pd_fail(err, PD_BAD_INPUT, "\"%s\" must be a list of objects", key);
    return true;
}

/* ---- Inputs ---- */

static bool describe(reader *in, json_object *object, Pd__Wire__Tensor *tensor, pd_given_input *input, pd_error *err)
{
    char *datatype = NULL;
    void *shape = NULL;

    if (!pd_member_string(object, "datatype", in->arena, &datatype, err) ||
        !pd_member_list(object, "shape", PD_INT64, PD_MAX_RANK, in->arena, &shape, &tensor->n_shape, err))
        return false;
    if (!datatype || !shape)
        return pd_fail(err, PD_BAD_INPUT, "it has no \"%s\"", datatype ? "shape" : "datatype");
    if (!pd_datatype_parse(datatype, &input->dtype, err))
        return false;
    tensor->dtype = (Pd__Wire__DataType)input->dtype;
    tensor->shape = shape;
    return pd_tensor_from_wire(tensor, &input->shape, &input->size, err);
}

static bool find_binary(reader *in, json_object *parameters, pd_given_input *input, pd_error *err)
{
    const size_t left = in->body->bytes.size - in->next_binary;
    uint64_t size = 0;

    if (!pd_member_natural(parameters, "binary_data_size", &size, err))
        return false;
    if (size != input->size)
        return pd_fail(err, PD_BAD_INPUT, "its binary_data_size is %" PRIu64 ", and %s %s takes %zu bytes", size,
                       pd_datatype_name(input->dtype), pd_shape_format(&input->shape).text, input->size);
    if (size > left)
        return pd_fail(err, PD_BAD_INPUT, "it takes %zu bytes, and the body has only %zu left after the JSON",
                       input->size, left);
    input->source = in->body->bytes.data + in->next_binary;
    in->next_binary += size;
    return true;
}

static bool find_list(reader *in, json_object *data, pd_given_input *input, pd_error *err)
{
    const pd_extent *list = pd_http_take_list(&in->body->outline, data, &in->next_list);

    if (!list)
        return pd_fail(err, PD_BAD_INPUT, "it needs a list as its \"data\", or a binary_data_size");

    /* So that a few bytes cannot ask for much memory. */
    if (pd_shape_count(&input->shape) > list->end - list->start)
        return pd_fail(err, PD_BAD_INPUT, "its data has fewer elements than its shape %s needs",
                       pd_shape_format(&input->shape).text);
    input->source = in->body->bytes.data + list->start;
    in->question->has_lists = true;
    return true;
}

static bool read_input(reader *in, json_object *object, Pd__Wire__Tensor *tensor, pd_given_input *input, pd_error *err)
{
    json_object *parameters, *data = json_object_object_get(object, "data");

    if (!pd_member_string(object, "name", in->arena, &tensor->name, err) || !describe(in, object, tensor, input, err) ||
        !pd_member(object, "parameters", json_type_object, &parameters, err) || !refuse_extensions(parameters, err))
        return false;
    input->name = tensor->name;
    input->is_binary = pd_member_is_given(parameters, "binary_data_size");
    if (input->is_binary && data)
        return pd_fail(err, PD_BAD_INPUT, "it has both \"data\" and a binary_data_size");
    return input->is_binary ? find_binary(in, parameters, input, err) : find_list(in, data, input, err);
}

static bool check_totals(const reader *in, pd_error *err)
{
    const size_t limit = in->body->api->poller->limits.max_frame;

    if (in->next_binary < in->body->bytes.size)
        return pd_fail(err, PD_BAD_INPUT, "the body ends with %zu bytes that belong to no input",
                       in->body->bytes.size - in->next_binary);
    return in->question->frame.data.size <= limit ||
           pd_fail(err, PD_BAD_INPUT, "the inputs exceed max_frame_mb (%zu MiB); send fewer rows at a time",
                   limit / PD_MIB);
}

static bool read_inputs(reader *in, json_object *root, Pd__Wire__Predict *predict, pd_error *err)
{
    pd_question *question = in->question;
    json_object *list;

    if (!get_tensors(root, "inputs", &list, &question->input_count, err))
        return false;
    predict->n_inputs = question->input_count;
    predict->inputs = pd_messages_make(in->arena, &pd__wire__tensor__descriptor, predict->n_inputs, err);
    question->inputs = pd_arena_alloc(in->arena, question->input_count, sizeof *question->inputs, err);
    if (!predict->inputs || !question->inputs)
        return false;
    for (size_t i = 0; i < question->input_count; i++) {
        if (!read_input(in, json_object_array_get_idx(list, i), predict->inputs[i], &question->inputs[i], err)) {
            pd_error_prefix(err, "input \"%.100s\"", predict->inputs[i]->name);
            return false;
        }
        question->frame.data.size += question->inputs[i].size;
    }
    return check_totals(in, err);
}

/* ---- Outputs ---- */

static bool read_output(reader *in, json_object *object, pd_wanted_output *output, pd_error *err)
{
    json_object *parameters;

    output->is_binary = in->question->wants_binary;
    return pd_member_string(object, "name", in->arena, &output->name, err) &&
           (output->name || pd_fail(err, PD_BAD_INPUT, "an output has no \"name\"")) &&
           pd_member(object, "parameters", json_type_object, &parameters, err) && refuse_extensions(parameters, err) &&
           pd_member_flag(parameters, "binary_data", &output->is_binary, err);
}

static bool read_outputs(reader *in, json_object *root, pd_error *err)
{
    pd_question *question = in->question;
    json_object *list;

    if (!get_tensors(root, "outputs", &list, &question->output_count, err))
        return false;
    question->outputs = pd_arena_alloc(in->arena, question->output_count, sizeof *question->outputs, err);
    for (size_t i = 0; question->outputs && i < question->output_count; i++)
        if (!read_output(in, json_object_array_get_idx(list, i), &question->outputs[i], err))
            return false;
    return question->outputs != NULL;
}

/* ---- The whole ---- */

static bool pack(reader *in, Pd__Wire__Predict *predict, pd_error *err)
{
    Pd__Wire__Request request = PD__WIRE__REQUEST__INIT;

    request.kind_case = PD__WIRE__REQUEST__KIND_PREDICT;
    request.predict = predict;

    const size_t size = pd__wire__request__get_packed_size(&request);
    if (size > PACKED_MAX)
        return pd_fail(err, PD_BAD_INPUT, "the request's names and parameters take over %zu KiB", PACKED_MAX / PD_KIB);

    uint8_t *packed = pd_arena_alloc(in->arena, size, 1, err);
    if (packed)
        in->question->frame.body = (pd_span){packed, pd__wire__request__pack(&request, packed)};
    return packed != NULL;
}

bool pd_question_read(pd_question *question, const char *model, const pd_http_body *body, pd_http_parser *parser,
                      pd_arena *arena, pd_error *err)
{
    reader in = {question, body, arena, .next_binary = pd_http_body_json_size(body)};
    Pd__Wire__Predict predict = PD__WIRE__PREDICT__INIT;
    json_object *parameters;

    if (in.next_binary == 0)
        return pd_fail(err, PD_BAD_INPUT, "the request has no JSON");
    if (body->json_limit != SIZE_MAX && body->json_limit > body->bytes.size)
        return pd_fail(err, PD_BAD_INPUT, "Inference-Header-Content-Length is %zu, and the whole body has %zu bytes",
                       body->json_limit, body->bytes.size);
    predict.model = (char *)model;

    json_object *root = pd_http_parse(parser, body, err);
    const bool ok = root && pd_member_string(root, "id", arena, &question->id, err) &&
                    pd_member(root, "parameters", json_type_object, &parameters, err) &&
                    (!parameters || pd_parameters_read(parameters, question, &predict, arena, err)) &&
                    read_inputs(&in, root, &predict, err) && read_outputs(&in, root, err) && pack(&in, &predict, err);
    json_object_put(root);
    return ok;
}
