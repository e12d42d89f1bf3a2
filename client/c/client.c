/* Connecting, and requests other than predictions. */
#include "client/c/client.h"

#include <stdlib.h>

const char *pd_version(void)
{
    return PD_VERSION;
}

bool pd_message_pack(const ProtobufCMessage *message, pd_buffer *packed, pd_error *err)
{
    packed->size = 0;
    if (!pd_buffer_reserve(packed, protobuf_c_message_get_packed_size(message), err))
        return false;
    packed->size = protobuf_c_message_pack(message, packed->data);
    return true;
}

static Pd__Wire__Reply *exchange(pd_link *link, const Pd__Wire__Request *request, pd_span data,
                                 Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err)
{
    pd_slot *slot = pd_tickets_issue(&link->tickets, NULL, err);
    Pd__Wire__Reply *reply = NULL;
    pd_buffer body = {0};
    struct iovec parts[] = {{0}, {(void *)data.data, data.size}};

    if (!slot)
        return NULL;
    if (pd_message_pack(&request->base, &body, err) &&
        pd_link_send(link, &(pd_frame){.id = slot->ticket, .body = pd_buffer_span(&body), .data = data}, parts,
                     PD_COUNT(parts), patience, err) &&
        pd_link_await(link, slot, patience, err)) {
        if (slot->state == PD_ANSWERED)
            reply = pd_reply_unpack(slot->reply.body, expected, err);
        else
            *err = link->loss;
    }
    pd_tickets_release(&link->tickets, slot);
    free(body.data);
    return reply;
}

static bool open_rings(pd_link *link, pd_patience *patience, pd_error *err)
{
    Pd__Wire__OpenRing open_ring = PD__WIRE__OPEN_RING__INIT;
    Pd__Wire__Request request = PD__WIRE__REQUEST__INIT;

    request.kind_case = PD__WIRE__REQUEST__KIND_OPEN_RING;
    request.open_ring = &open_ring;
    link->expects_rings = true;

    Pd__Wire__Reply *reply = exchange(link, &request, (pd_span){0}, PD__WIRE__REPLY__KIND_RING, patience, err);
    bool ok = reply && (link->channel.rings || pd_fail(err, PD_SYSTEM, "no descriptor is free for shared memory"));
    link->expects_rings = false;
    pd_reply_free(reply);
    return ok;
}

bool pd_client_connect(pd_client *client, pd_patience *patience, pd_error *err)
{
    pd_link *link = &client->link;

    if (pd_link_is_up(link))
        return true;
    if (!pd_link_connect(link, patience, err))
        return false;
    if (link->address.carrier != PD_SHM || open_rings(link, patience, err))
        return true;
    pd_link_drop(link, err);
    return false;
}

bool pd_client_should_retry(pd_client *client, uint64_t generation_before, const pd_error *err)
{
    return err->code == PD_UNAVAILABLE && client->link.generation == generation_before && !pd_link_is_up(&client->link);
}

static Pd__Wire__Reply *ask_once(pd_client *client, const Pd__Wire__Request *request, pd_span data,
                                 Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err)
{
    return pd_client_connect(client, patience, err) ? exchange(&client->link, request, data, expected, patience, err)
                                                    : NULL;
}

Pd__Wire__Reply *pd_client_ask(pd_client *client, const Pd__Wire__Request *request, pd_span data,
                               Pd__Wire__Reply__KindCase expected, pd_error *err)
{
    uint64_t generation = client->link.generation;
    pd_patience patience = {0};
    Pd__Wire__Reply *reply = ask_once(client, request, data, expected, &patience, err);

    if (!reply && pd_client_should_retry(client, generation, err))
        reply = ask_once(client, request, data, expected, &patience, err);
    return reply;
}

static const char *from_environment(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? value : NULL;
}

static bool choose_wait_mode(pd_options *options, pd_error *err)
{
    const char *name = from_environment("PREDICTD_WAIT");

    if (!name || options->wait != PD_WAIT_AUTO)
        return true;
    for (size_t mode = 0; pd_wait_mode_names[mode]; mode++) {
        if (strcmp(name, pd_wait_mode_names[mode]) == 0) {
            options->wait = (pd_wait_mode)mode;
            return true;
        }
    }
    return pd_fail(err, PD_BAD_SETTING, "PREDICTD_WAIT is \"%s\"; expected auto, poll or sleep", name);
}

pd_client *pd_connect(const char *address, const pd_options *options, pd_error *err)
{
    pd_options chosen = options ? *options : (pd_options){0};
    pd_address parsed;

    if (!address)
        address = from_environment("PREDICTD_ADDRESS");
    if (!(address ? pd_address_parse(address, &parsed, err) : pd_address_default(&parsed, err)) ||
        !choose_wait_mode(&chosen, err))
        return NULL;

    pd_client *client = calloc(1, sizeof *client);
    if (!client) {
        pd_fail_memory(err);
        return NULL;
    }
    pd_address_anchor(&parsed);
    pd_link_init(&client->link, &parsed, &chosen);
    if (pd_client_connect(client, &(pd_patience){0}, err))
        return client;
    pd_disconnect(client);
    return NULL;
}

const char *pd_client_address(const pd_client *client)
{
    return client->link.address.text;
}

void pd_set_timeout(pd_client *client, uint64_t timeout_us)
{
    client->link.options.timeout_us = timeout_us;
}

int pd_sleep_descriptor(pd_client *client)
{
    return pd_link_may_sleep(&client->link) ? client->link.channel.fd : -1;
}

void pd_woke(pd_client *client)
{
    pd_link_woke(&client->link);
}

uint64_t pd_connection_number(const pd_client *client)
{
    return client->link.generation;
}

void pd_disconnect(pd_client *client)
{
    if (!client)
        return;
    while (client->models)
        pd_model_close(client->models);
    pd_link_free(&client->link);
    pd_arena_free(&client->scratch);
    free(client->result_data.data);
    free(client);
}
