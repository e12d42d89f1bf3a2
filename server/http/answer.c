#include "http/answer.h"

#include "common/tensor.h"
#include "http/datatype.h"
#include "http/elements.h"

/* Each takes some tens of microseconds. */
enum { ELEMENTS_PER_SLICE = 512, BINARY_PER_TEXT = 128 };

/* An output's elements. The response has those in JSON first, and then the binary ones. */
struct pd_answer_part {
    pd_dtype dtype;
    size_t offset, count; /* among the reply's outputs */
    bool is_binary;
    size_t place; /* in the outline */
};

/* The outputs of a form's reply. */
typedef struct {
    size_t count;
    const char *names[PD_MAX_PORTS];
    size_t offsets[PD_MAX_PORTS];
    Pd__Wire__Tensor **tensors;
} offer;

/* ---- Planning ---- */

static void list_outputs(offer *outputs, const pd_form *form, const Pd__Wire__Prediction *prediction)
{
    const pd_signature *signature = pd_network_signature(form->station->variant->network);
    const pd_route *routes = form->routes + signature->input_count;

    outputs->tensors = prediction->outputs;
    for (size_t i = 0; i < signature->output_count; i++) {
        if (!routes[i].is_state) {
            outputs->names[outputs->count] = signature->outputs[i].name;
            outputs->offsets[outputs->count++] = routes[i].offset;
        }
    }
}

static bool find_output(const offer *outputs, const pd_question *question, size_t wanted, size_t *index, pd_error *err)
{
    const char *name = question->outputs[wanted].name;

    for (size_t before = 0; before < wanted; before++)
        if (strcmp(question->outputs[before].name, name) == 0)
            return pd_fail(err, PD_BAD_INPUT, "output \"%.100s\" is asked for twice", name);
    for (*index = 0; *index < outputs->count; ++*index)
        if (strcmp(outputs->names[*index], name) == 0)
            return true;
    pd_fail(err, PD_BAD_INPUT, "no output is named \"%.100s\"; the outputs are", name);
    for (size_t i = 0; i < outputs->count; i++)
        pd_error_append(err, "%s \"%s\"", i ? "," : "", outputs->names[i]);
    return false;
}

static pd_answer_part put_output(pd_http_buffer *outline, const offer *outputs, size_t index, bool is_binary)
{
    const Pd__Wire__Tensor *tensor = outputs->tensors[index];
    pd_answer_part part = {(pd_dtype)tensor->dtype, outputs->offsets[index], 1, is_binary};

    for (size_t axis = 0; axis < tensor->n_shape; axis++)
        part.count *= (size_t)tensor->shape[axis];
    pd_put_tensor(outline, outputs->names[index], part.dtype, tensor->shape, tensor->n_shape);
    if (is_binary)
        pd_put_number(outline,
                      ",\"parameters\":{\"binary_data_size\":", (int64_t)(part.count * pd_dtype_size(part.dtype)));
    else
        pd_put(outline, ",\"data\":[");
    part.place = outline->size;
    pd_put(outline, is_binary ? "}}" : "]}");
    return part;
}

static bool put_outputs(pd_answer *answer, const pd_question *question, const offer *outputs, pd_error *err)
{
    pd_put(&answer->outline, ",\"outputs\":[");
    for (size_t i = 0; i < answer->part_count; i++) {
        size_t index = i;
        if (question->output_count > 0 && !find_output(outputs, question, i, &index, err))
            return false;
        pd_put(&answer->outline, i ? "," : "");
        answer->parts[i] =
            put_output(&answer->outline, outputs, index,
                       question->output_count > 0 ? question->outputs[i].is_binary : question->wants_binary);
    }
    pd_put(&answer->outline, "]}");
    return !answer->outline.has_failed || pd_fail_memory(err);
}

static bool put_outline(pd_answer *answer, const pd_question *question, const pd_form *form,
                        const Pd__Wire__Prediction *prediction, pd_arena *arena, pd_error *err)
{
    offer outputs = {0};

    list_outputs(&outputs, form, prediction);
    answer->part_count = question->output_count > 0 ? question->output_count : outputs.count;
    answer->parts = pd_arena_alloc(arena, answer->part_count, sizeof *answer->parts, err);
    pd_put_string(&answer->outline, "{\"model_name\":", form->station->desk->ledger->name);
    pd_put_number(&answer->outline, ",\"model_version\":\"", (int64_t)prediction->version);
    pd_put(&answer->outline, "\"");
    if (question->id)
        pd_put_string(&answer->outline, ",\"id\":", question->id);
    return answer->parts && put_outputs(answer, question, &outputs, err);
}

static bool make_room(const pd_answer *answer, size_t text_limit, pd_http_response *response, pd_error *err)
{
    size_t text = 0, binary = 0;

    for (const pd_answer_part *part = answer->parts; part < answer->parts + answer->part_count; part++) {
        response->has_binary |= part->is_binary;
        if (part->is_binary)
            binary += part->count * pd_dtype_size(part->dtype);
        else
            text += part->count * PD_ELEMENT_TEXT_MAX;
    }
    if (text > text_limit)
        return pd_fail(err, PD_BAD_INPUT,
                       "as JSON the outputs could exceed max_frame_mb (%zu MiB); ask for binary_data_output",
                       text_limit / PD_MIB);
    return pd_http_buffer_reserve(&response->body, answer->outline.size + text + binary) || pd_fail_memory(err);
}

bool pd_answer_plan(pd_answer *answer, const pd_question *question, const pd_form *form, size_t text_limit,
                    pd_http_response *response, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Reply *reply = pd_reply_unpack(form->reply, PD__WIRE__REPLY__KIND_PREDICTION, err);

    *answer = (pd_answer){.outline = {response->body.pool}};
    if (!reply)
        return pd_fail_memory(err);

    const bool ok = put_outline(answer, question, form, reply->prediction, arena, err) &&
                    make_room(answer, text_limit, response, err);
    pd_reply_free(reply);
    return ok;
}

/* ---- Writing ---- */

static void write_outline_up_to(pd_answer *answer, size_t place, pd_http_buffer *body)
{
    pd_put_bytes(body, answer->outline.data + answer->done_of_outline, place - answer->done_of_outline);
    answer->done_of_outline = place;
}

/* Returns the part of the budget, in elements of text, that it took. */
static size_t write_part(pd_answer *answer, const pd_answer_part *part, const uint8_t *outputs, size_t budget,
                         pd_http_buffer *body)
{
    const size_t size = pd_dtype_size(part->dtype), weight = part->is_binary ? BINARY_PER_TEXT : 1;
    const size_t first = answer->done_of_part, count = PD_MIN(part->count - first, budget * weight);

    if (part->is_binary) {
        pd_put_bytes(body, outputs + part->offset + first * size, count * size);
    } else {
        write_outline_up_to(answer, part->place, body);
        body->size =
            (size_t)(pd_list_write(body->data + body->size, outputs + part->offset, part->dtype, first, first + count) -
                     body->data);
    }
    answer->done_of_part += count;
    return pd_divide_up(count, weight);
}

/* Carries on through the parts of one kind. True once it has passed the last. */
static bool write_parts(pd_answer *answer, bool are_binary, const uint8_t *outputs, pd_http_buffer *body)
{
    for (size_t budget = ELEMENTS_PER_SLICE; answer->next_part < answer->part_count; answer->next_part++) {
        const pd_answer_part *part = &answer->parts[answer->next_part];
        if (part->is_binary != are_binary)
            continue;
        budget -= write_part(answer, part, outputs, budget, body);
        if (answer->done_of_part < part->count)
            return false;
        answer->done_of_part = 0;
    }
    answer->next_part = 0;
    return true;
}

bool pd_answer_write(pd_answer *answer, const uint8_t *outputs, pd_http_response *response)
{
    if (response->json_size == 0) {
        if (!write_parts(answer, false, outputs, &response->body))
            return false;
        write_outline_up_to(answer, answer->outline.size, &response->body);
        response->json_size = response->body.size;
    }
    return write_parts(answer, true, outputs, &response->body);
}
