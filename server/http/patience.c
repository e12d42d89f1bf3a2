#include "http/patience.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <utlist.h>

#include "api/lobby.h"
#include "common/clock.h"
#include "common/log.h"

/* When the daemon stops, a busy client's next request is on its way. It gets an answer, and not a closed connection. */
#define GRACE_NS (200 * PD_MILLISECOND)

enum { CHECK_MS = 100 };

static bool is_stranger(const pd_http_client *client)
{
    return client->session.connection.is_stranger;
}

void pd_http_client_distrust(pd_http_client *client)
{
    if (pd_access_needs_token(&client->http->api->access) || client->session.is_surplus)
        pd_lobby_add(&client->session);
    pd_http_check_clients_later(client->http);
}

void pd_http_distrust_revoked(pd_http *http)
{
    pd_http_client *client;

    DL_FOREACH (http->clients, client)
        if (!pd_access_needs_token(&http->api->access) && !client->session.is_surplus)
            pd_lobby_leave(&client->session);
        else if (client->connection && !is_stranger(client) &&
                 !pd_http_token_counts(&http->api->access, &client->session.token))
            pd_http_client_distrust(client);
}

/* libmicrohttpd then finds the socket dead, and closes it. */
static void hang_up(pd_http_client *client)
{
    pd_lobby_leave(&client->session);
    shutdown(client->fd, SHUT_RDWR);
}

static void drop(pd_http_client *client, pd_code cause, const char *reason)
{
    pd_log_limited(PD_LOG_WARNING, "dropped %s, which %s", client->session.connection.peer.name, reason);
    pd_counter_add(&client->http->api->runner->tally.dismissals[cause], 1);
    hang_up(client);
}

void pd_http_limit_strangers(pd_http *http)
{
    while (http->api->lobby.count > http->api->access.max_strangers)
        drop(pd_http_client_of(http->api->lobby.sessions), PD_OVERLOADED,
             "had yet to show a token when too many others came");
}

/* The kernel knows, which spares us a note at each read and write. The time that we took to answer does not count. */
static uint64_t silence_ns(const pd_http_client *client, uint64_t now_ns)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    getsockopt(client->fd, IPPROTO_TCP, TCP_INFO, &info, &size);

    const uint64_t silent_ms = PD_MIN(info.tcpi_last_data_recv, info.tcpi_last_data_sent);
    return PD_MIN(silent_ms * PD_MILLISECOND, now_ns - client->staged_ns);
}

static bool has_unread_bytes(const pd_http_client *client)
{
    return recv(client->fd, &(char){0}, 1, MSG_PEEK) > 0;
}

/* True if it must be checked again. */
static bool check(pd_http_client *client, uint64_t now_ns)
{
    const pd_api *api = client->http->api;
    const bool is_idle = client->stage == PD_HTTP_IDLE, is_receiving = client->stage == PD_HTTP_RECEIVING;
    const bool is_stopping = api->runner->is_draining && now_ns - client->http->draining_since_ns >= GRACE_NS;

    if (is_stranger(client) && now_ns >= client->session.token_due_ns)
        drop(client, PD_DENIED,
             client->session.is_surplus ? "stayed too long past max_connections"
                                        : "showed no token within auth_timeout_ms");
    else if ((is_receiving || client->stage == PD_HTTP_SENDING) &&
             silence_ns(client, now_ns) >= api->poller->limits.stall_ns)
        drop(client, PD_TIMED_OUT, is_receiving ? "stopped in the middle of a request" : "does not read its response");
    else if (((client->has_hung_up && (is_idle || is_receiving)) ||
              (is_stopping && is_idle && silence_ns(client, now_ns) >= GRACE_NS)) &&
             !has_unread_bytes(client))
        hang_up(client);
    return !is_idle || is_stranger(client) || client->has_hung_up || api->runner->is_draining;
}

static void check_all(uv_timer_t *timer)
{
    pd_http *http = PD_CONTAINER(timer, pd_http, check_timer);
    const uint64_t now_ns = pd_now_ns();
    pd_http_client *client;

    DL_FOREACH (http->clients, client)
        if (client->connection && check(client, now_ns))
            pd_http_check_clients_later(http);
}

void pd_http_check_clients_later(pd_http *http)
{
    if (!uv_is_active((uv_handle_t *)&http->check_timer))
        uv_timer_start(&http->check_timer, check_all, CHECK_MS, 0);
}
