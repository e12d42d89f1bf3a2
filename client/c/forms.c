/* The bodies of a call site's requests and replies. */
#include <stdlib.h>

#include "client/c/client.h"
#include "common/tensor.h"

static bool resize_tensors(pd_tensor **tensors, size_t count, pd_error *err)
{
    pd_tensor *resized = realloc(*tensors, PD_MAX(count, 1) * sizeof *resized);

    if (resized)
        *tensors = resized;
    return resized || pd_fail_memory(err);
}

/* ---- Requests ---- */

static bool request_form_fits(const pd_call_site *site, const pd_tensor inputs[], size_t count, bool is_masked)
{
    const pd_request_form *form = &site->request;

    if (form->body.size == 0 || form->input_count != count || form->is_masked != is_masked ||
        form->timeout_us != site->model->client->link.options.timeout_us)
        return false;
    for (size_t i = 0; i < count; i++)
        if (form->inputs[i].dtype != inputs[i].dtype || !pd_shape_equal(&form->inputs[i].shape, &inputs[i].shape))
            return false;
    return true;
}

static bool describe_inputs(const pd_tensor inputs[], size_t count, pd_tensor_list *list, pd_error *err)
{
    size_t total = 0, size;

    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!pd_tensor_size(inputs[i].dtype, &inputs[i].shape, &size))
            return pd_fail(err, PD_BAD_INPUT, "input %zu has an invalid type, rank or dimension", i);
        total += size;
        if (total > PD_FRAME_MAX - PD_MIB)
            return pd_fail(err, PD_BAD_INPUT, "the inputs exceed the 2 GiB that a request can hold; send fewer rows");
        pd_tensor_list_add(list, inputs[i].dtype, &inputs[i].shape);
    }
    return true;
}

static bool make_request_form(pd_call_site *site, const pd_tensor inputs[], size_t count, bool is_masked, pd_error *err)
{
    const pd_options *options = &site->model->client->link.options;
    pd_request_form *form = &site->request;
    Pd__Wire__Predict predict = site->common ? *site->common : (Pd__Wire__Predict)PD__WIRE__PREDICT__INIT;
    Pd__Wire__Request request = PD__WIRE__REQUEST__INIT;
    pd_tensor_list list;

    form->body.size = 0;
    if (!describe_inputs(inputs, count, &list, err) || !resize_tensors(&form->inputs, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        form->inputs[i] = inputs[i];
    form->input_count = count;
    form->is_masked = is_masked;
    form->timeout_us = options->timeout_us;
    pd_backoff_reset(&site->backoff, &site->model->client->link.tickets);

    predict.model = (char *)site->model->info.name;
    predict.n_inputs = list.count;
    predict.inputs = list.pointers;
    predict.timeout_us = options->timeout_us;
    predict.timed = options->timed;
    if (predict.sampling)
        predict.sampling->masked = is_masked;
    request.kind_case = PD__WIRE__REQUEST__KIND_PREDICT;
    request.predict = &predict;
    return pd_message_pack(&request.base, &form->body, err);
}

bool pd_request_form_fill(pd_call_site *site, const pd_tensor inputs[], size_t count, bool is_masked, pd_frame *frame,
                          pd_error *err)
{
    if (!request_form_fits(site, inputs, count, is_masked) && !make_request_form(site, inputs, count, is_masked, err))
        return false;
    frame->body = pd_buffer_span(&site->request.body);
    return true;
}

/* ---- Replies ---- */

static bool read_outputs(const Pd__Wire__Prediction *prediction, pd_reply_form *form, pd_error *err)
{
    if (!resize_tensors(&form->outputs, prediction->n_outputs, err))
        return false;
    form->output_count = prediction->n_outputs;
    form->version = prediction->version;
    form->data_size = 0;
    for (size_t i = 0, size; i < form->output_count; i++) {
        form->outputs[i].dtype = (pd_dtype)prediction->outputs[i]->dtype;
        if (!pd_tensor_from_wire(prediction->outputs[i], &form->outputs[i].shape, &size, err) || size > PD_FRAME_MAX)
            return pd_fail(err, PD_PROTOCOL, "the daemon's reply describes an impossible tensor");
        form->data_size += size;
    }
    return true;
}

static bool make_reply_form(pd_call_site *site, pd_span body, uint64_t generation, pd_error *err)
{
    Pd__Wire__Reply *reply = pd_reply_unpack(body, PD__WIRE__REPLY__KIND_PREDICTION, err);

    if (!reply)
        return false;
    site->reply.body.size = 0;

    bool ok = read_outputs(reply->prediction, &site->reply, err) && pd_buffer_assign(&site->reply.body, body, err);
    if (ok &&
        generation == site->model->client->link.generation) /* an earlier daemon numbered its versions otherwise */
        pd_model_follow(site->model, reply->prediction);
    pd_reply_free(reply);
    return ok;
}

/* The wire has no padding, so a tensor after a narrower one may have to move up. */
static bool place_outputs(pd_reply_form *form, pd_buffer *data, pd_error *err)
{
    size_t offset = 0;

    if (!pd_buffer_reserve(data, data->size + form->output_count * sizeof(uint64_t), err))
        return false;
    for (size_t i = 0; i < form->output_count; i++) {
        size_t padding = -offset & (pd_dtype_size(form->outputs[i].dtype) - 1);
        if (padding > 0) {
            memmove(data->data + offset + padding, data->data + offset, data->size - offset);
            data->size += padding;
        }
        form->outputs[i].data = data->data + offset + padding;
        offset += padding + pd_tensor_bytes(&form->outputs[i]);
    }
    return true;
}

bool pd_reply_form_read(pd_slot *slot, pd_error *err)
{
    pd_call_site *site = slot->site;
    const pd_span body = slot->reply.body;
    pd_buffer *data = &slot->data;
    pd_reply_form *form = &site->reply;

    if (!(form->body.size && pd_span_equal(body, pd_buffer_span(&form->body))) &&
        !make_reply_form(site, body, slot->generation, err))
        return false;
    if (data->size != form->data_size)
        return pd_fail(err, PD_PROTOCOL, "the daemon's reply has %zu bytes of data, not %zu", data->size,
                       form->data_size);
    return place_outputs(form, data, err);
}
