#include "http/inference.h"

#include "api/predict.h"

/* Each takes some tens of microseconds. */
#define TEXT_PER_SLICE (16 * PD_KIB)
enum { BYTES_PER_CHARACTER = 16 };

static pd_api *api_of(const pd_inference *inference)
{
    return inference->setup.session->api;
}

static void free_inputs(pd_inference *inference)
{
    pd_http_body_free(&inference->body);
    pd_http_buffer_clear(&inference->inputs);
}

static void fail(pd_inference *inference, const pd_error *failure)
{
    pd_error unused;
    pd_desk *desk =
        inference->call.was_sent ? NULL : pd_desks_find(&api_of(inference)->runner->desks, inference->model, &unused);

    if (desk)
        pd_tally_count_failure(desk->tally, failure->code);
    free_inputs(inference);
    pd_http_response_fail(inference->setup.response, 0, failure);
    inference->stage = PD_INFERENCE_OVER;
}

/* ---- The model ---- */

/* The version that was served when the request began may have been replaced since. */
static bool check_form(pd_form_check *check, const pd_form *form, pd_error *err)
{
    pd_inference *inference = PD_CONTAINER(check, pd_inference, check);

    return pd_http_check_version(form->station->desk, inference->version, err) &&
           pd_answer_plan(&inference->answer, &inference->question, form, api_of(inference)->poller->limits.max_frame,
                          inference->setup.response, &inference->arena, err);
}

static void on_done(pd_http_call *call, const pd_error *failure)
{
    pd_inference *inference = PD_CONTAINER(call, pd_inference, call);

    free_inputs(inference);
    inference->stage = PD_INFERENCE_WRITING;
    if (failure)
        fail(inference, failure);
    pd_http_session_nudge(inference->setup.session);
}

static bool submit(pd_inference *inference, pd_error *err)
{
    const pd_question *question = &inference->question;
    pd_request *request = &inference->call.request;
    pd_http_buffer *source = question->has_lists ? &inference->inputs : &inference->body.bytes;

    request->frame = question->frame;
    request->frame.data.data = (uint8_t *)source->data + source->size - question->frame.data.size;
    request->block = source->data;
    request->check = &inference->check;
    if (question->has_lists)
        pd_http_body_free(&inference->body);
    inference->stage = PD_INFERENCE_WAITING;
    inference->step = (pd_sequence_step){&inference->call, &question->sequence};
    if (question->sequence.name)
        return pd_sequences_take(inference->setup.sequences, inference->model, &inference->step, &inference->arena,
                                 err);
    pd_http_call_send(&inference->call, inference->setup.session);
    return true;
}

void pd_inference_collect(pd_inference *inference)
{
    pd_error failure;

    if (inference->stage == PD_INFERENCE_WAITING && !inference->question.sequence.name &&
        pd_http_call_collect(&inference->call, &failure))
        on_done(&inference->call, failure.code ? &failure : NULL);
}

/* ---- Reading ---- */

static bool read_question(pd_inference *inference, pd_error *err)
{
    const pd_question *question = &inference->question;

    inference->stage = PD_INFERENCE_READING;
    inference->call.request.received_ns = api_of(inference)->poller->now_ns;
    if (!pd_question_read(&inference->question, inference->model, &inference->body, inference->setup.parser,
                          &inference->arena, err))
        return false;
    if (!question->has_lists) {
        inference->next_input = question->input_count;
        return true;
    }
    return pd_api_has_room(api_of(inference), question->frame.data.size, inference->body.bytes.size, err) &&
           (pd_http_buffer_reserve(&inference->inputs, PD_MAX(question->frame.data.size, 1)) || pd_fail_memory(err));
}

static bool copy_some(pd_inference *inference, const pd_given_input *input, uint8_t *to, size_t *budget)
{
    const size_t size = PD_MIN(input->size - inference->done_of_input, *budget * BYTES_PER_CHARACTER);

    memcpy(to + inference->done_of_input, input->source + inference->done_of_input, size);
    *budget -= pd_divide_up(size, BYTES_PER_CHARACTER);
    inference->done_of_input += size;
    return inference->done_of_input == input->size;
}

static bool read_some(pd_inference *inference, const pd_given_input *input, size_t *budget, pd_error *err)
{
    uint8_t *to = (uint8_t *)inference->inputs.data + inference->inputs.size;

    if (!input->is_binary && pd_list_is_read(&inference->list))
        pd_list_reader_init(&inference->list, input->source, input->dtype, &input->shape, to);
    if (!input->is_binary && !pd_list_read(&inference->list, budget, err)) {
        pd_error_prefix(err, "input \"%.100s\"", input->name);
        return false;
    }
    if (input->is_binary ? copy_some(inference, input, to, budget) : pd_list_is_read(&inference->list)) {
        inference->inputs.size += input->size;
        inference->next_input++;
        inference->done_of_input = 0;
    }
    return true;
}

static bool read_slice(pd_inference *inference, pd_error *err)
{
    const pd_question *question = &inference->question;

    for (size_t budget = TEXT_PER_SLICE; budget > 0 && inference->next_input < question->input_count;)
        if (!read_some(inference, &question->inputs[inference->next_input], &budget, err))
            return false;
    return inference->next_input < question->input_count || submit(inference, err);
}

/* ---- The whole ---- */

static void free_outputs(pd_inference *inference)
{
    pd_http_buffer_clear(&inference->answer.outline);
    pd_pool_release(api_of(inference)->poller->pool, inference->call.reply);
    inference->call.reply = NULL;
}

void pd_inference_advance(pd_inference *inference)
{
    pd_error err;

    if ((inference->stage == PD_INFERENCE_RECEIVING && !read_question(inference, &err)) ||
        (inference->stage == PD_INFERENCE_READING && !read_slice(inference, &err)))
        fail(inference, &err);
    if (inference->stage == PD_INFERENCE_WRITING &&
        pd_answer_write(&inference->answer, inference->call.outputs.data, inference->setup.response)) {
        free_outputs(inference);
        inference->setup.response->status = MHD_HTTP_OK;
        inference->stage = PD_INFERENCE_OVER;
    }
}

void pd_inference_receive(pd_inference *inference, const char *bytes, size_t size)
{
    pd_error err;

    if (inference->stage == PD_INFERENCE_RECEIVING && !pd_http_body_add(&inference->body, bytes, size, &err))
        fail(inference, &err);
}

pd_inference *pd_inference_make(const pd_inference_setup *setup, const pd_http_target *target, const pd_http_head *head,
                                pd_error *err)
{
    pd_api *api = setup->session->api;
    pd_arena arena = {0};
    const char *name = target->desk->ledger->name;
    const char *model = pd_arena_copy(&arena, name, strlen(name), err);
    pd_inference *inference = model ? pd_arena_alloc(&arena, 1, sizeof *inference, err) : NULL;

    if (!inference) {
        pd_arena_free(&arena);
        return NULL;
    }
    inference->setup = *setup;
    inference->arena = arena;
    inference->model = model;
    inference->version = target->version;
    inference->inputs.pool = api->poller->pool;
    inference->check.run = check_form;
    inference->call.on_done = on_done;
    pd_http_body_init(&inference->body, api, head->length, head->json_length);
    return inference;
}

void pd_inference_free(pd_inference *inference)
{
    if (!inference)
        return;

    pd_arena arena = inference->arena; /* which holds the inference */
    free_inputs(inference);
    free_outputs(inference);
    pd_arena_free(&arena);
}
