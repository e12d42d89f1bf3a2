#include "http/client.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "api/lobby.h"
#include "http/linger.h"
#include "http/patience.h"

void pd_http_client_end_request(pd_http_client *client)
{
    client->stage = PD_HTTP_IDLE;
    if (pd_http_client_waits(client)) /* then the connection is closing, and on_flush() comes back here */
        return;
    pd_inference_free(client->inference);
    client->inference = NULL;
    pd_http_buffer_clear(&client->response.body);
    client->response = (pd_http_response){.body = client->response.body};
}

/* ---- Closing ---- */

static void free_client(pd_http_client *client)
{
    pd_http *http = client->http;
    const bool was_surplus = client->session.is_surplus;

    pd_http_client_end_request(client);
    DL_DELETE(http->clients, client);
    http->client_count--;
    free(client);
    http->release(http->context, was_surplus);
}

static void on_flush(pd_connection *connection)
{
    pd_http_client *client = pd_http_client_of(PD_CONTAINER(connection, pd_session, connection));

    if (client->inference)
        pd_inference_collect(client->inference);
    if (pd_http_client_waits(client))
        return;
    if (client->stage == PD_HTTP_SUSPENDED) {
        client->stage = PD_HTTP_WORKING;
        MHD_resume_connection(client->connection);
    }
    if (client->fd < 0 && !client->is_watched && pd_http_session_is_still(&client->session))
        free_client(client);
}

static void on_unwatched(uv_handle_t *handle)
{
    pd_http_client *client = PD_CONTAINER(handle, pd_http_client, hang_up);

    client->is_watched = false;
    pd_http_session_nudge(&client->session);
}

static void on_lingered(void *context)
{
    pd_http_client *client = context;

    client->fd = -1;
    pd_lobby_leave(&client->session);
    pd_http_session_nudge(&client->session);
}

/* While its socket is still open. */
static void note_closed(pd_http_client *client)
{
    pd_poller *poller = client->session.api->poller;

    client->connection = NULL;
    client->session.caller.is_gone = true;
    if (client->is_watched)
        uv_close((uv_handle_t *)&client->hang_up, on_unwatched);
    client->fd = client->may_still_send ? pd_linger(poller->loop, client->fd, on_lingered, client) : -1;
    if (client->fd < 0)
        pd_lobby_leave(&client->session);
    poller->loop_due_ns = 0;
    pd_http_session_nudge(&client->session);
}

/* ---- Opening ---- */

/* libmicrohttpd's epoll is edge-triggered, and misses a hang-up that arrives together with data. */
static void on_hang_up(uv_poll_t *poll, int status, int events)
{
    pd_http_client *client = PD_CONTAINER(poll, pd_http_client, hang_up);

    uv_poll_stop(poll);
    client->has_hung_up = true;
    pd_http_check_clients_later(client->http);
}

static void take_in(pd_http_client *client)
{
    DL_DELETE(client->http->arrivals, client);
    DL_APPEND(client->http->clients, client);
}

void pd_http_forget_arrivals(pd_http *http)
{
    while (http->arrivals) {
        http->arrivals->fd = -1;
        pd_http_session_nudge(&http->arrivals->session);
        take_in(http->arrivals);
    }
}

static pd_http_client *note_opened(pd_http *http, struct MHD_Connection *connection)
{
    const int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    pd_poller *poller = http->api->poller;
    pd_http_client *client = http->arrivals;

    while (client->fd != fd)
        client = client->next;
    take_in(client);
    client->connection = connection;
    client->is_watched = uv_poll_init(poller->loop, &client->hang_up, client->fd) == 0;
    if (client->is_watched)
        uv_poll_start(&client->hang_up, UV_DISCONNECT, on_hang_up);
    poller->loop_due_ns = 0;
    pd_http_client_distrust(client);
    return client;
}

void pd_http_client_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                           enum MHD_ConnectionNotificationCode event)
{
    pd_http *http = context;

    http->found_work = true;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *socket_context = note_opened(http, connection);
    else
        note_closed(*socket_context);
}

pd_session *pd_http_session_make(int fd, const pd_peer *peer)
{
    pd_http_client *client = malloc(sizeof *client);

    if (!client) {
        pd_http_refuse(fd, &(pd_error){PD_SYSTEM, "out of memory"});
        return NULL;
    }
    *client = (pd_http_client){.session.connection.peer = *peer, .fd = fd};
    return &client->session;
}

void pd_http_attach(pd_http *http, pd_session *session)
{
    static const struct sockaddr unused = {AF_UNSPEC};
    pd_http_client *client = pd_http_client_of(session);

    pd_http_session_init(session, http->api, on_flush);
    client->http = http;
    client->response.body.pool = http->api->poller->pool;
    DL_APPEND(http->arrivals, client);
    http->client_count++;
    if (MHD_add_connection(http->daemon, client->fd, &unused, sizeof unused) == MHD_NO) /* it closes the socket */
        client->fd = -1;
}

void pd_http_refuse(int fd, const pd_error *reason)
{
    pd_pool pool = {0};
    pd_http_response response = {.body.pool = &pool};

    pd_http_response_fail(&response, 0, reason);
    pd_http_response_blurt(&response, fd);
    pd_http_buffer_clear(&response.body);
    pd_pool_trim(&pool);
    close(fd);
}
