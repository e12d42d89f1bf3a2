/* Predictions: the blocking call, and the pipelined ones that it is made of. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/c/client.h"
#include "common/clock.h"
#include "common/tensor.h"

#define QUICKEST_RESTART_NS (5 * PD_MILLISECOND)

static size_t size_of(const pd_tensor *tensor)
{
    return pd_shape_count(&tensor->shape) * pd_dtype_size(tensor->dtype);
}

static bool resize_tensors(pd_tensor **tensors, size_t count, pd_error *err)
{
    pd_tensor *resized = realloc(*tensors, PD_MAX(count, 1) * sizeof *resized);

    if (resized)
        *tensors = resized;
    return resized || pd_fail_memory(err);
}

/* ---- Requests ---- */

static bool request_form_fits(const pd_model *model, const pd_tensor inputs[], size_t count)
{
    const pd_request_form *form = &model->request;

    if (form->body.size == 0 || form->input_count != count ||
        form->timeout_us != model->client->link.options.timeout_us)
        return false;
    for (size_t i = 0; i < count; i++)
        if (form->inputs[i].dtype != inputs[i].dtype || !pd_shape_equal(&form->inputs[i].shape, &inputs[i].shape))
            return false;
    return true;
}

static bool describe_inputs(const pd_tensor inputs[], size_t count, pd_tensor_list *list, pd_error *err)
{
    size_t total = 0, size;

    if (count > PD_MAX_PORTS)
        return pd_fail(err, PD_BAD_INPUT, "%zu inputs were given; the limit is %d", count, PD_MAX_PORTS);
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

static bool make_request_form(pd_model *model, const pd_tensor inputs[], size_t count, pd_error *err)
{
    const pd_options *options = &model->client->link.options;
    pd_request_form *form = &model->request;
    Pd__Wire__Predict predict = PD__WIRE__PREDICT__INIT;
    Pd__Wire__Request request = PD__WIRE__REQUEST__INIT;
    pd_tensor_list list;

    form->body.size = 0;
    if (!describe_inputs(inputs, count, &list, err) || !resize_tensors(&form->inputs, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        form->inputs[i] = inputs[i];
    form->input_count = count;
    form->timeout_us = options->timeout_us;

    predict.model = (char *)model->info.name;
    predict.n_inputs = list.count;
    predict.inputs = list.pointers;
    predict.timeout_us = options->timeout_us;
    predict.timed = options->timed;
    request.kind_case = PD__WIRE__REQUEST__KIND_PREDICT;
    request.predict = &predict;
    return pd_request_pack(&request, &form->body, err);
}

static pd_slot *send_request(pd_model *model, const pd_tensor inputs[], size_t count, pd_patience *patience,
                             pd_error *err)
{
    pd_link *link = &model->client->link;
    struct iovec parts[1 + PD_MAX_PORTS];

    if (!(pd_link_is_up(link) && model->generation == link->generation) && !pd_model_check(model, err))
        return NULL;
    if (!request_form_fits(model, inputs, count) && !make_request_form(model, inputs, count, err))
        return NULL;

    pd_slot *slot = pd_tickets_issue(&link->tickets, model, err);
    if (!slot)
        return NULL;

    pd_frame frame = {.id = slot->ticket, .body = pd_buffer_span(&model->request.body)};
    for (size_t i = 0; i < count; i++) {
        parts[1 + i] = (struct iovec){(void *)inputs[i].data, size_of(&inputs[i])};
        frame.data.size += parts[1 + i].iov_len;
    }
    if (pd_link_send(link, &frame, parts, 1 + count, patience, err))
        return slot;
    pd_tickets_release(&link->tickets, slot);
    return NULL;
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

static bool make_reply_form(pd_model *model, pd_span body, pd_error *err)
{
    Pd__Wire__Reply *reply = pd_reply_unpack(body, PD__WIRE__REPLY__KIND_PREDICTION, err);

    if (!reply)
        return false;
    model->reply.body.size = 0;

    bool ok = read_outputs(reply->prediction, &model->reply, err) && pd_buffer_assign(&model->reply.body, body, err);
    if (ok)
        pd_model_follow(model, reply->prediction->version, reply->prediction->created_us);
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
        offset += padding + size_of(&form->outputs[i]);
    }
    return true;
}

static bool read_result(pd_client *client, pd_slot *slot, pd_error *err)
{
    const pd_frame *reply = &slot->reply;
    pd_reply_form *form = &slot->model->reply;

    if (slot->state == PD_LOST) {
        *err = client->link.loss;
        return false;
    }
    if (!(form->body.size && pd_span_equal(reply->body, pd_buffer_span(&form->body))) &&
        !make_reply_form(slot->model, reply->body, err))
        return false;
    if (reply->data.size != form->data_size)
        return pd_fail(err, PD_PROTOCOL, "the daemon's reply has %zu bytes of data, not %zu", reply->data.size,
                       form->data_size);

    /* The result gets a buffer that no later reply is read into, so it can be the next call's input. */
    pd_buffer data = slot->data;
    slot->data = client->result_data;
    client->result_data = data;
    client->result = (pd_result){form->output_count, form->outputs,     form->version,
                                 reply->queue_ns,    reply->compute_ns, reply->batch_rows};
    return place_outputs(form, &client->result_data, err);
}

/* ---- Calls ---- */

static const pd_result *predict_once(pd_model *model, const pd_tensor inputs[], size_t count, pd_patience *patience,
                                     pd_error *err)
{
    pd_client *client = model->client;
    pd_slot *slot = send_request(model, inputs, count, patience, err);

    if (!slot)
        return NULL;

    bool ok = pd_link_await(&client->link, slot, patience, err) && read_result(client, slot, err);
    pd_tickets_release(&client->link.tickets, slot);
    return ok ? &client->result : NULL;
}

const pd_result *pd_predict(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err)
{
    uint64_t generation = model->client->link.generation;
    pd_patience patience = {0};
    const pd_result *result = predict_once(model, inputs, input_count, &patience, err);

    if (!result && pd_client_should_retry(model->client, generation, err))
        result = predict_once(model, inputs, input_count, &patience, err);
    return result;
}

pd_ticket pd_submit(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err)
{
    /* The inputs will not be there for a retry, so find out first whether the daemon has gone. */
    pd_link_check_alive(&model->client->link, QUICKEST_RESTART_NS);

    const pd_slot *slot = send_request(model, inputs, input_count, &(pd_patience){0}, err);
    return slot ? slot->ticket : 0;
}

const pd_result *pd_collect(pd_client *client, pd_ticket ticket, pd_error *err)
{
    pd_slot *slot = pd_tickets_find(&client->link.tickets, ticket);

    if (!slot) {
        pd_fail(err, PD_BAD_INPUT, "ticket %" PRIu64 " is not outstanding", ticket);
        return NULL;
    }
    if (!pd_link_await(&client->link, slot, &(pd_patience){0}, err))
        return NULL;

    bool ok = read_result(client, slot, err);
    pd_tickets_release(&client->link.tickets, slot);
    return ok ? &client->result : NULL;
}

bool pd_is_outstanding(const pd_client *client, pd_ticket ticket)
{
    return pd_tickets_find(&client->link.tickets, ticket) != NULL;
}

bool pd_is_ready(pd_client *client, pd_ticket ticket)
{
    const pd_slot *slot = pd_tickets_find(&client->link.tickets, ticket);

    while (slot && slot->state == PD_AWAITED && pd_link_poll(&client->link))
        continue;
    return !slot || slot->state != PD_AWAITED;
}

pd_ticket pd_next_ready(pd_client *client)
{
    const pd_tickets *tickets = &client->link.tickets;

    while (!tickets->ready && pd_link_poll(&client->link))
        continue;
    return tickets->ready ? tickets->ready->ticket : 0;
}

void pd_forget(pd_client *client, pd_ticket ticket)
{
    pd_slot *slot = pd_tickets_find(&client->link.tickets, ticket);

    if (slot)
        pd_tickets_release(&client->link.tickets, slot);
}
