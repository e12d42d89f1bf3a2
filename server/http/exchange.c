#include "http/exchange.h"

#include "api/lobby.h"
#include "common/clock.h"
#include "http/patience.h"

#define SUSPEND_AFTER_NS (200 * PD_MICROSECOND)

static pd_api *api_of(const pd_http_client *client)
{
    return client->session.api;
}

static void count_failure(const pd_http_client *client)
{
    const pd_code cause = client->response.code;

    if (cause != PD_OK && !(client->inference && client->inference->call.was_sent))
        pd_api_count_error(api_of(client), cause);
}

static enum MHD_Result respond(pd_http_client *client)
{
    count_failure(client);
    client->stage = PD_HTTP_SENDING;
    client->staged_ns = api_of(client)->poller->now_ns;
    return pd_http_response_queue(&client->response, client->connection,
                                  client->is_last_request || api_of(client)->runner->is_draining);
}

static void route(pd_http_client *client, const char *method, const char *path, const pd_http_head *head)
{
    static const pd_error full = {PD_OVERLOADED, "the daemon has max_connections; try again later"};
    pd_http *http = client->http;
    const pd_inference_setup setup = {&client->session, &http->sequences, http->parser, &client->response};
    pd_http_target target = {api_of(client)};
    pd_error err;

    if (client->session.is_surplus && !pd_http_path_is_vital(path))
        pd_http_response_fail(&client->response, 0, &full);
    else if (pd_http_route(method, path, &target, &client->response) &&
             !(client->inference = pd_inference_make(&setup, &target, head, &err)))
        pd_http_response_fail(&client->response, 0, &err);
}

/* To respond before the body is read closes the connection, so only a refusal of the head does. */
static enum MHD_Result begin(pd_http_client *client, const char *method, const char *path)
{
    const pd_api *api = api_of(client);
    pd_http_head head;
    const bool ok = pd_http_head_read(&head, client->connection, &api->access, pd_http_path_is_open(path),
                                      api->poller->limits.max_frame, &client->response);

    client->stage = PD_HTTP_RECEIVING;
    client->received = 0;
    client->is_last_request = !head.is_authorized || client->session.is_surplus;
    client->session.token = head.token;
    if (!client->is_last_request)
        pd_lobby_leave(&client->session);
    pd_http_check_clients_later(client->http);
    if (!ok) {
        client->may_still_send = head.length > 0 || head.is_chunked;
        return respond(client);
    }
    route(client, method, path, &head);
    return MHD_YES;
}

static enum MHD_Result receive(pd_http_client *client, const char *bytes, size_t *size)
{
    const size_t limit = api_of(client)->poller->limits.max_frame;

    client->received += *size;
    if (client->received > limit) { /* libmicrohttpd takes no response in the middle of a body */
        pd_http_refuse_size(&client->response, limit);
        count_failure(client);
        pd_http_response_blurt(&client->response, client->fd);
        client->may_still_send = true;
        return MHD_NO;
    }
    if (client->inference)
        pd_inference_receive(client->inference, bytes, *size);
    *size = 0;
    return MHD_YES;
}

static enum MHD_Result work(pd_http_client *client)
{
    const uint64_t now_ns = api_of(client)->poller->now_ns;

    if (client->inference)
        pd_inference_advance(client->inference);
    if (client->response.status)
        return respond(client);
    if (client->stage == PD_HTTP_RECEIVING) {
        client->stage = PD_HTTP_WORKING;
        client->staged_ns = now_ns;
    } else if (pd_http_client_waits(client) && now_ns - client->staged_ns > SUSPEND_AFTER_NS) {
        client->stage = PD_HTTP_SUSPENDED;
        MHD_suspend_connection(client->connection);
    }
    return MHD_YES;
}

enum MHD_Result pd_http_exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                         const char *method, const char *version, const char *bytes, size_t *size,
                                         void **request)
{
    pd_http *http = context;

    http->found_work = true;
    if (*request)
        return *size > 0 ? receive(*request, bytes, size) : work(*request);
    *request = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    return begin(*request, method, path);
}

void pd_http_exchange_end(void *context, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode reason)
{
    if (*request)
        pd_http_client_end_request(*request);
}
