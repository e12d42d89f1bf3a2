#include "api/form.h"

#include "api/reply.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/tensor.h"

#define TIMEOUT_MAX_US (UINT64_C(1) << 50) /* 35 years; keeps the arithmetic from overflowing */

/* ---- Inputs ---- */

static bool fail_expecting(const pd_signature *signature, pd_error *err)
{
    pd_error_append(err, "; the model takes %zu:", signature->input_count);
    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];
        pd_error_append(err, "%s \"%s\" %s %s", i ? "," : "", port->name, pd_dtype_name(port->dtype),
                        port->any_rank ? "of any shape" : pd_shape_format(&port->shape).text);
    }
    return false;
}

static bool find_port(const pd_signature *signature, const Pd__Wire__Predict *predict, size_t given, size_t *port,
                      pd_error *err)
{
    const char *name = predict->inputs[given]->name;

    if (!*name != !*predict->inputs[0]->name)
        return pd_fail(err, PD_BAD_INPUT, "some inputs have a name and some have none");
    for (*port = 0; *port < signature->input_count; ++*port)
        if (*name ? strcmp(signature->inputs[*port].name, name) == 0 : *port == given)
            return true;
    pd_fail(err, PD_BAD_INPUT, "no input is named \"%.100s\"", name);
    return fail_expecting(signature, err);
}

bool pd_inputs_read(const Pd__Wire__Predict *predict, const pd_network *network, pd_inputs *inputs, pd_error *err)
{
    const pd_signature *signature = pd_network_signature(network);
    bool is_given[PD_MAX_PORTS] = {false};

    if (predict->n_inputs != signature->input_count) {
        pd_fail(err, PD_BAD_INPUT, "the request has %zu input%s", predict->n_inputs, predict->n_inputs == 1 ? "" : "s");
        return fail_expecting(signature, err);
    }
    inputs->size = 0;
    for (size_t given = 0, port, size; given < predict->n_inputs; given++) {
        if (!find_port(signature, predict, given, &port, err))
            return false;
        if (is_given[port])
            return pd_fail(err, PD_BAD_INPUT, "input \"%s\" is given twice", signature->inputs[port].name);
        if (!pd_tensor_from_wire(predict->inputs[given], &inputs->shapes[port], &size, err)) {
            pd_error_prefix(err, "input \"%s\"", signature->inputs[port].name);
            return false;
        }
        if (size > PD_FRAME_MAX)
            return pd_fail(err, PD_BAD_INPUT, "input \"%s\" is larger than any frame", signature->inputs[port].name);
        is_given[port] = true;
        inputs->routes[port] = (pd_route){.offset = inputs->size, .dtype = (pd_dtype)predict->inputs[given]->dtype};
        inputs->size += size;
    }
    return pd_network_check_shapes(network, inputs->shapes, err);
}

/* ---- Outputs ---- */

typedef struct {
    pd_shape shapes[PD_MAX_PORTS];
    pd_route routes[PD_MAX_PORTS];
    pd_tensor_list list;
    size_t size;
} outputs;

static bool lay_out(const pd_plan_info *plan, size_t samples, size_t limit, outputs *out, pd_error *err)
{
    out->list.count = out->size = 0;
    for (size_t i = 0; i < plan->output_count; i++) {
        const pd_plan_port *port = &plan->outputs[i];
        size_t copies = port->is_shared ? 1 : samples;

        if (port->is_shared && samples == 0)
            return pd_fail(err, PD_BAD_INPUT, "the request has no rows, and this model needs at least one");
        if (copies > (limit - out->size) / PD_MAX(port->size, 1))
            return pd_fail(err, PD_BAD_INPUT,
                           "the reply would exceed max_frame_mb (%zu MiB); send fewer rows at a time", limit / PD_MIB);
        out->shapes[i] = port->shape;
        if (copies != 1)
            out->shapes[i].dims[0] *= (int64_t)copies;
        out->routes[i] = (pd_route){.offset = out->size, .dtype = port->dtype};
        out->size += copies * port->size;
        pd_tensor_list_add(&out->list, port->dtype, &out->shapes[i]);
    }
    return true;
}

/* ---- The table ---- */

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

pd_form *pd_form_make(const pd_request *request, const Pd__Wire__Predict *predict, const pd_inputs *inputs,
                      pd_station *station, size_t samples, pd_error *err)
{
    pd_api *api = request->session->api;
    const pd_plan_info *plan = station->info;
    Pd__Wire__Prediction prediction = PD__WIRE__PREDICTION__INIT;
    const Pd__Wire__Reply reply = PD_REPLY_OF(PREDICTION, prediction, &prediction);
    outputs out;

    if (!lay_out(plan, samples, api->poller->limits.max_frame, &out, err))
        return NULL;
    prediction.n_outputs = out.list.count;
    prediction.outputs = out.list.pointers;
    prediction.version = station->desk->version->number;
    prediction.created_us = station->desk->version->provenance.created_us;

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
    memcpy(form->routes, inputs->routes, plan->input_count * sizeof *form->routes);
    memcpy(form->routes + plan->input_count, out.routes, plan->output_count * sizeof *form->routes);

    pd_form **slot = &api->forms[slot_of(form->request)];
    pd_pool_release(api->poller->pool, *slot);
    *slot = form;
    return form;
}
