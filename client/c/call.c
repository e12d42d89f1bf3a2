#include <inttypes.h>
#include <stdlib.h>

#include "client/c/client.h"
#include "common/clock.h"
#include "common/tensor.h"

#define QUICKEST_RESTART_NS (5 * PD_MILLISECOND)

enum { CHOICE_INPUTS = 2 };

/* A copy is for sending a request again once the caller may have reused its inputs. */
typedef enum { IN_PLACE, FROM_A_COPY } sending;

bool pd_call_site_set(pd_call_site *site, const Pd__Wire__Predict *common, pd_error *err)
{
    pd_buffer packed = {0};

    if (pd_message_pack(&common->base, &packed, err))
        site->common = pd__wire__predict__unpack(NULL, packed.size, packed.data);
    free(packed.data);
    return site->common || pd_fail_memory(err);
}

void pd_call_site_free(pd_call_site *site)
{
    pd_tickets_release_site(&site->model->client->link.tickets, site);
    pd__wire__predict__free_unpacked(site->common, NULL);
    free(site->request.body.data);
    free(site->request.inputs);
    free(site->reply.body.data);
    free(site->reply.outputs);
    free(site->epsilons.data);
    free(site->backoff.refusal.data);
}

/* ---- Sending ---- */

static bool add_epsilons(pd_call_site *site, const pd_call *call, pd_tensor *tensor, pd_error *err)
{
    const pd_shape *first = call->input_count > 0 ? &call->inputs->shape : &(pd_shape){0};
    const float epsilon = call->choice ? call->choice->epsilon : 0;
    int64_t rows = first->rank > 0 ? first->dims[0] : 1;

    if (rows < 0 || (size_t)rows > PD_FRAME_MAX / sizeof epsilon)
        return pd_fail(err, PD_BAD_INPUT, "input 0 has an invalid first dimension");
    if (!pd_buffer_reserve(&site->epsilons, (size_t)rows * sizeof epsilon, err))
        return false;
    for (int64_t row = 0; row < rows; row++)
        ((float *)site->epsilons.data)[row] = epsilon;
    *tensor = (pd_tensor){PD_FLOAT32, {1, {rows}}, site->epsilons.data};
    return true;
}

/* The mask and epsilon travel as further inputs. */
static bool add_choice(pd_call_site *site, const pd_call *call, pd_tensor inputs[], size_t *count, pd_error *err)
{
    const Pd__Wire__Head *head = site->common->sampling->head;

    for (*count = 0; *count < call->input_count; ++*count)
        inputs[*count] = call->inputs[*count];
    if (call->choice && call->choice->mask)
        inputs[(*count)++] = *call->choice->mask;
    if ((head ? (pd_head_kind)head->kind : site->model->info.head) == PD_EPSILON_GREEDY)
        return add_epsilons(site, call, &inputs[(*count)++], err);
    return !call->choice || call->choice->epsilon == 0 ||
           pd_fail(err, PD_BAD_INPUT, "an epsilon was given, and the head is not epsilon-greedy");
}

static bool send_copy(pd_link *link, pd_slot *slot, const pd_frame *frame, const struct iovec data[], size_t count,
                      pd_patience *patience, pd_error *err)
{
    pd_buffer *copy = &slot->request;

    if (slot->site->backoff.until && pd_backoff_refuses(&slot->site->backoff, link, slot))
        return true;
    if (!pd_buffer_reserve(copy, PD_FRAME_OVERHEAD + frame->body.size + frame->data.size, err))
        return false;
    copy->size = (size_t)(pd_frame_write_head(frame, PD_REQUEST, copy->data) - copy->data);
    for (size_t i = 0; i < count; i++)
        pd_buffer_append(copy, data[i].iov_base, data[i].iov_len, err);
    return pd_link_send_whole(link, pd_buffer_span(copy), patience, err);
}

static pd_slot *send_inputs(pd_call_site *site, const pd_call *call, sending how, pd_patience *patience, pd_error *err)
{
    const pd_tensor *inputs = call->inputs;
    const size_t count = call->input_count;
    pd_link *link = &site->model->client->link;
    pd_frame frame = {.seed = site->seed, .step = site->step};
    struct iovec parts[1 + PD_MAX_PORTS];

    if (!pd_request_form_fill(site, inputs, count, call->choice && call->choice->mask, &frame, err))
        return NULL;

    pd_slot *slot = pd_tickets_issue(&link->tickets, site, err);
    if (!slot)
        return NULL;
    frame.id = slot->ticket;
    slot->generation = link->generation;
    for (size_t i = 0; i < count; i++) {
        parts[1 + i] = (struct iovec){(void *)inputs[i].data, pd_tensor_bytes(&inputs[i])};
        frame.data.size += parts[1 + i].iov_len;
    }
    if ((!site->episode || pd_episode_fill_frame(site->episode, &frame, err)) &&
        (how == FROM_A_COPY ? send_copy(link, slot, &frame, parts + 1, count, patience, err)
                            : pd_link_send(link, &frame, parts, 1 + count, patience, err)))
        return slot;
    pd_tickets_release(&link->tickets, slot);
    return NULL;
}

static bool reach_model(pd_model *model, pd_patience *patience, pd_error *err)
{
    pd_link *link = &model->client->link;

    return (pd_link_is_up(link) && model->generation == link->generation) || pd_model_check(model, patience, err);
}

static pd_slot *send_request(pd_call_site *site, const pd_call *call, sending how, pd_patience *patience, pd_error *err)
{
    bool samples = site->common && site->common->sampling;
    pd_tensor inputs[PD_MAX_PORTS];
    size_t count;

    if (call->input_count > (size_t)PD_MAX_PORTS - (samples ? CHOICE_INPUTS : 0)) {
        pd_fail(err, PD_BAD_INPUT, "%zu inputs were given; the limit is %d", call->input_count, PD_MAX_PORTS);
        return NULL;
    }
    if (!samples && call->choice && (call->choice->mask || call->choice->epsilon != 0)) {
        pd_fail(err, PD_BAD_INPUT, "a mask or an epsilon was given, and the episode does not sample");
        return NULL;
    }
    if (!reach_model(site->model, patience, err))
        return NULL;
    if (!samples)
        return send_inputs(site, call, how, patience, err);
    if (!add_choice(site, call, inputs, &count, err))
        return NULL;
    return send_inputs(site, &(pd_call){inputs, count, call->choice}, how, patience, err);
}

/* ---- Receiving ---- */

static bool read_result(pd_client *client, pd_slot *slot, pd_error *err)
{
    const pd_frame *reply = &slot->reply;
    const pd_reply_form *form = &slot->site->reply;
    const pd_buffer spare = client->result_data;

    if (slot->state == PD_LOST) {
        *err = client->link.loss;
        return false;
    }
    if (!pd_reply_form_read(slot, err))
        return false;

    /* The result keeps a buffer that no later reply is read into, so it can be the next call's input. */
    client->result_data = slot->data;
    slot->data = spare;
    client->result = (pd_result){form->output_count, form->outputs,     form->version,
                                 reply->queue_ns,    reply->compute_ns, reply->batch_rows};
    if (slot->site->episode)
        pd_episode_succeeded(slot->site->episode);
    return true;
}

/* ---- Calls ---- */

static const pd_result *call_once(pd_call_site *site, const pd_call *call, pd_patience *patience, pd_error *err)
{
    pd_client *client = site->model->client;
    pd_slot *slot = send_request(site, call, IN_PLACE, patience, err);

    if (!slot)
        return NULL;

    bool ok = pd_link_await(&client->link, slot, patience, err) && read_result(client, slot, err);
    pd_tickets_release(&client->link.tickets, slot);
    return ok ? &client->result : NULL;
}

const pd_result *pd_call_and_wait(pd_call_site *site, const pd_call *call, pd_error *err)
{
    pd_patience patience = {0};
    const pd_result *result;

    do
        result = call_once(site, call, &patience, err);
    while (!result && pd_client_should_retry(site->model->client, &patience, err));
    return result;
}

pd_ticket pd_call_submit(pd_call_site *site, const pd_call *call, pd_error *err)
{
    pd_patience patience = {0};
    const pd_slot *slot;

    if (site->episode) /* a step is never sent again, so find out first whether the daemon has gone */
        pd_link_check_alive(&site->model->client->link, QUICKEST_RESTART_NS);
    do
        slot = send_request(site, call, site->episode ? IN_PLACE : FROM_A_COPY, &patience, err);
    while (!slot && pd_client_should_retry(site->model->client, &patience, err));
    return slot ? slot->ticket : 0;
}

const pd_result *pd_predict(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err)
{
    return pd_call_and_wait(&model->site, &(pd_call){inputs, input_count}, err);
}

pd_ticket pd_submit(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err)
{
    return pd_call_submit(&model->site, &(pd_call){inputs, input_count}, err);
}

/* True if the slot is to be awaited once more, even if only to find that this connection was lost too. */
static bool send_again(pd_client *client, pd_slot *slot, pd_patience *patience, pd_error *err)
{
    pd_link *link = &client->link;

    if ((slot->generation == link->generation && !pd_client_should_retry(client, patience, err)) ||
        !reach_model(slot->site->model, patience, err))
        return false;
    pd_tickets_await_again(&link->tickets, slot);
    if (!pd_link_send_whole(link, pd_buffer_span(&slot->request), patience, err) && pd_link_is_up(link)) {
        pd_tickets_lose(&link->tickets, slot);
        return false;
    }
    slot->generation = link->generation;
    return true;
}

typedef enum { SUCCEEDED, FAILED, STILL_OUTSTANDING /* only the caller's patience ran out */ } outcome;

static outcome settle(pd_client *client, pd_slot *slot, pd_error *err)
{
    pd_patience patience = {0};

    while (pd_link_await(&client->link, slot, &patience, err)) {
        if (read_result(client, slot, err))
            return SUCCEEDED;
        if (err->code == PD_OVERLOADED && slot->site->request.timeout_us)
            pd_backoff_note_refusal(&slot->site->backoff, &client->link.tickets, slot);
        if (err->code != PD_UNAVAILABLE || slot->request.size == 0)
            return FAILED;
        if (!send_again(client, slot, &patience, err))
            return err->code == PD_TIMED_OUT || err->code == PD_INTERRUPTED ? STILL_OUTSTANDING : FAILED;
    }
    return STILL_OUTSTANDING;
}

const pd_result *pd_collect(pd_client *client, pd_ticket ticket, pd_error *err)
{
    pd_slot *slot = pd_tickets_find(&client->link.tickets, ticket);

    if (!slot) {
        pd_fail(err, PD_BAD_INPUT, "ticket %" PRIu64 " is not outstanding", ticket);
        return NULL;
    }

    const outcome end = settle(client, slot, err);
    if (end != STILL_OUTSTANDING)
        pd_tickets_release(&client->link.tickets, slot);
    return end == SUCCEEDED ? &client->result : NULL;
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
