#include "api/form.h"

#include "api/outputs.h"
#include "api/reply.h"
#include "common/clock.h"
#include "common/hash.h"

#define TIMEOUT_MAX_US (UINT64_C(1) << 50) /* 35 years; keeps the arithmetic from overflowing */

typedef struct {
    ProtobufCBuffer buffer;
    uint64_t hash;
} hasher;

static void hash_bytes(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    hasher *state = PD_CONTAINER(buffer, hasher, buffer);

    state->hash = pd_hash(bytes, size, state->hash);
}

uint64_t pd_predict_hash_question(const Pd__Wire__Predict *predict)
{
    Pd__Wire__Predict question = *predict;
    hasher state = {{hash_bytes}};

    question.timeout_us = 0;
    question.timed = false;
    pd__wire__predict__pack_to_buffer(&question, &state.buffer);
    return state.hash;
}

static size_t slot_of(pd_span body)
{
    return pd_hash(body.data, body.size, 0) % PD_FORM_SLOTS;
}

static pd_form *look_in(const pd_api *api, size_t slot, pd_span body)
{
    pd_form *form = api->forms[slot];

    return form && form->generation == api->runner->desks.generation && pd_span_equal(form->request, body) ? form
                                                                                                           : NULL;
}

pd_form *pd_form_find(pd_session *session, pd_span body)
{
    pd_form *form = look_in(session->api, session->form_slot, body);

    if (form)
        return form;
    session->form_slot = slot_of(body);
    return look_in(session->api, session->form_slot, body);
}

static pd_form *allocate(pd_pool *pool, size_t route_count, pd_span request, const Pd__Wire__Reply *reply)
{
    size_t reply_size = pd__wire__reply__get_packed_size(reply);
    pd_form *form = pd_pool_take(pool, sizeof *form + route_count * sizeof *form->routes + request.size + reply_size);

    if (form) {
        uint8_t *bytes = (uint8_t *)(form->routes + route_count);
        form->request = (pd_span){memcpy(bytes, request.data, request.size), request.size};
        form->reply = (pd_span){bytes + request.size, pd__wire__reply__pack(reply, bytes + request.size)};
    }
    return form;
}

pd_form *pd_form_make(const pd_request *request, const Pd__Wire__Predict *predict, pd_inputs *inputs,
                      pd_station *station, size_t samples, pd_error *err)
{
    pd_api *api = request->session->api;
    const pd_plan_info *plan = station->info;
    Pd__Wire__Prediction prediction = PD__WIRE__PREDICTION__INIT;
    const Pd__Wire__Reply reply = PD_REPLY_OF(PREDICTION, prediction, &prediction);
    pd_outputs out;

    if (!pd_outputs_lay_out(&out, inputs, plan, samples, api->poller->limits.max_frame, err))
        return NULL;
    prediction.n_outputs = out.list.count;
    prediction.outputs = out.list.pointers;
    prediction.version = station->desk->version->number;
    prediction.fingerprint = station->desk->version->fingerprint;
    prediction.created_us = station->desk->version->provenance.created_us;
    prediction.published_over = station->desk->version->provenance.published_over;

    pd_form *form = allocate(api->poller->pool, plan->input_count + plan->output_count, request->frame.body, &reply);
    if (!form) {
        pd_fail_memory(err);
        return NULL;
    }
    form->generation = api->runner->desks.generation;
    form->station = station;
    form->samples = samples;
    form->input_size = inputs->size;
    form->output_size = out.size;
    form->timeout_ns = PD_MIN(predict->timeout_us, TIMEOUT_MAX_US) * PD_MICROSECOND;
    form->is_timed = predict->timed;
    form->is_seeded = predict->seeded;
    form->is_step = predict->episode != NULL;
    form->question = form->is_step ? pd_predict_hash_question(predict) : 0;
    form->rows = inputs->rows;
    form->state_size = out.state_size;
    form->state_layout = pd_hash(predict->model, strlen(predict->model), out.state_layout);
    memcpy(form->routes, inputs->routes, plan->input_count * sizeof *form->routes);
    memcpy(form->routes + plan->input_count, out.routes, plan->output_count * sizeof *form->routes);

    pd_form **slot = &api->forms[slot_of(form->request)];
    pd_pool_release(api->poller->pool, *slot);
    *slot = form;
    return form;
}
