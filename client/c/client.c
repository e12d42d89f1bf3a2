/* Connecting, and requests other than predictions. */
#include "client/c/client.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/choice.h"
#include "proto/token.h"

enum { ATTEMPTS = 3 };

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

Pd__Wire__Reply *pd_exchange(pd_link *link, const Pd__Wire__Request *request, const pd_pieces *data,
                             Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err)
{
    pd_slot *slot = pd_tickets_issue(&link->tickets, NULL, err);
    Pd__Wire__Reply *reply = NULL;
    pd_buffer body = {0};
    struct iovec parts[1 + PD_MOST_PIECES];
    const size_t count = data ? data->count : 0;

    if (!slot)
        return NULL;
    if (data)
        memcpy(parts + 1, data->at, count * sizeof *parts);
    if (pd_message_pack(&request->base, &body, err) &&
        pd_link_send(link,
                     &(pd_frame){.id = slot->ticket, .body = pd_buffer_span(&body), .data.size = data ? data->size : 0},
                     parts, 1 + count, patience, err) &&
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
    const Pd__Wire__Request request = PD_REQUEST_OF(OPEN_RING, open_ring, &open_ring);

    link->expects_rings = true;

    Pd__Wire__Reply *reply = pd_exchange(link, &request, NULL, PD__WIRE__REPLY__KIND_RING, patience, err);
    bool ok = reply && (link->channel.rings || pd_fail(err, PD_SYSTEM, "no descriptor is free for shared memory"));
    link->expects_rings = false;
    pd_reply_free(reply);
    return ok;
}

static bool authenticate(pd_link *link, pd_patience *patience, pd_error *err)
{
    Pd__Wire__Authenticate message = PD__WIRE__AUTHENTICATE__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(AUTHENTICATE, authenticate, &message);
    const pd_options *options = &link->options;
    pd_tokens tokens;

    if (!options->token && !options->token_file)
        return true;
    if (!options->token && !pd_tokens_read(options->token_file, &tokens, err))
        return false;
    message.token = options->token ? (char *)options->token : tokens.items[0];

    Pd__Wire__Reply *reply = pd_exchange(link, &request, NULL, PD__WIRE__REPLY__KIND_DONE, patience, err);
    bool ok = reply != NULL;
    pd_reply_free(reply);
    return ok;
}

bool pd_client_reach(pd_client *client, pd_patience *patience, pd_error *err)
{
    pd_link *link = &client->link;

    if (pd_link_is_up(link))
        return true;
    if (!pd_link_connect(link, patience, err))
        return false;
    if (link->address.carrier == PD_UNIX ||
        (link->address.carrier == PD_SHM ? open_rings : authenticate)(link, patience, err))
        return true;
    pd_link_drop(link, &link->loss); /* what befell the last connection still explains its requests */
    return false;
}

bool pd_client_should_retry(pd_client *client, pd_patience *patience, pd_error *err)
{
    if (err->code != PD_UNAVAILABLE || client->link.is_unreachable || ++patience->failures >= ATTEMPTS)
        return false;

    /* A daemon that is stopping closes the connection once it has answered the earlier requests. */
    return pd_link_await(&client->link, &(pd_slot){.state = PD_AWAITED}, patience, err);
}

Pd__Wire__Reply *pd_client_ask(pd_client *client, const Pd__Wire__Request *request, Pd__Wire__Reply__KindCase expected,
                               pd_patience *patience, pd_error *err)
{
    Pd__Wire__Reply *reply;

    do
        reply = pd_client_reach(client, patience, err)
                    ? pd_exchange(&client->link, request, NULL, expected, patience, err)
                    : NULL;
    while (!reply && pd_client_should_retry(client, patience, err));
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

    const int mode = pd_choose(name, pd_wait_mode_names, err);
    if (mode >= 0)
        options->wait = (pd_wait_mode)mode;
    else
        pd_error_prefix(err, "PREDICTD_WAIT is \"%s\"", name);
    return mode >= 0;
}

/* The path is made absolute, so that it survives a chdir(). */
static bool choose_token(pd_client *client, pd_options *options, pd_error *err)
{
    const char *file = options->token_file ? options->token_file : from_environment("PREDICTD_TOKEN_FILE");
    char folder[PATH_MAX];

    if (options->token)
        return (options->token = pd_arena_printf(&client->secrets, err, "%.*s", (int)strcspn(options->token, "\r\n"),
                                                 options->token)) != NULL;
    if (!file)
        return true;
    if (*file != '/' && getcwd(folder, sizeof folder))
        options->token_file = pd_arena_printf(&client->secrets, err, "%s/%s", folder, file);
    else
        options->token_file = pd_arena_printf(&client->secrets, err, "%s", file);
    return options->token_file != NULL;
}

static bool choose_address(const char *text, pd_address *address, pd_error *err)
{
    if (!text)
        text = from_environment("PREDICTD_ADDRESS");
    if (!(text ? pd_address_parse(text, address, err) : pd_address_find_daemon(address, err)))
        return false;
    pd_address_anchor(address);
    return address->carrier != PD_HTTP ||
           pd_fail(err, PD_BAD_SETTING, "%s is for HTTP clients; give the daemon's shm:, unix: or tcp: address",
                   address->text);
}

static bool connect_first(pd_client *client, pd_error *err)
{
    pd_patience patience = {0};

    while (!pd_client_reach(client, &patience, err))
        if (!pd_client_should_retry(client, &patience, err))
            return false;
    return true;
}

pd_client *pd_connect(const char *address, const pd_options *options, pd_error *err)
{
    pd_options chosen = options ? *options : (pd_options){0};
    pd_address parsed;

    if (!choose_address(address, &parsed, err) || !choose_wait_mode(&chosen, err))
        return NULL;

    if (chosen.avoids_rings && parsed.carrier == PD_SHM)
        parsed.carrier = PD_UNIX;

    pd_client *client = calloc(1, sizeof *client);
    if (!client) {
        pd_fail_memory(err);
        return NULL;
    }
    pd_link_init(&client->link, &parsed, &chosen);
    if (choose_token(client, &client->link.options, err) && connect_first(client, err))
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
    pd_arena_free(&client->secrets);
    free(client->result_data.data);
    free(client);
}
