#include "http/server.h"

#include <stdlib.h>

#include "common/clock.h"
#include "http/exchange.h"
#include "http/patience.h"

#define CONNECTION_MEMORY (32 * PD_KIB) /* for headers and each read; libmicrohttpd would map anything larger */

/* Watching libmicrohttpd's epoll from libuv's costs each sender microseconds, so a busy thread stops doing so. */
enum { STREAK_TO_UNWATCH = 64 };

static void on_events(uv_poll_t *poll, int status, int events)
{
}

static struct MHD_Daemon *start_library(pd_http *http)
{
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                                MHD_USE_SUPPRESS_DATE_NO_CLOCK,
                            0, NULL, NULL, pd_http_exchange_advance, http,             //
                            MHD_OPTION_NOTIFY_COMPLETED, pd_http_exchange_end, http,   //
                            MHD_OPTION_NOTIFY_CONNECTION, pd_http_client_notify, http, //
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,     //
                            MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,                     //
                            MHD_OPTION_END);
}

void pd_http_free(pd_http *http)
{
    if (!http)
        return;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    pd_http_parser_free(http->parser);
    free(http);
}

pd_http *pd_http_start(pd_api *api, pd_http_release_fn *release, void *context, pd_error *err)
{
    uv_loop_t *loop = api->poller->loop;
    pd_http *http = malloc(sizeof *http);

    if (!http) {
        pd_fail_memory(err);
        return NULL;
    }
    *http = (pd_http){api, release, context, .parser = pd_http_parser_make(), .sequences = {api}};
    http->daemon = start_library(http);
    if (!http->daemon || !http->parser ||
        uv_poll_init(loop, &http->events, MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        pd_fail_errno(err, "cannot start serving HTTP");
        pd_http_free(http);
        return NULL;
    }
    uv_timer_init(loop, &http->check_timer);
    pd_sequences_start(&http->sequences);
    return http;
}

void pd_http_configure(pd_http *http, uint64_t sequence_idle_ns)
{
    pd_sequences_set_idle_limit(&http->sequences, sequence_idle_ns);
    pd_http_distrust_revoked(http);
}

bool pd_http_poll(pd_http *http)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    http->found_work = false;
    MHD_run(http->daemon);
    pd_http_forget_arrivals(http);
    pd_http_limit_strangers(http);
    if (http->found_work && ++http->streak == STREAK_TO_UNWATCH)
        uv_poll_stop(&http->events);

    /* It keeps no time limits, so it asks to be run only when it has work in hand. */
    return http->found_work || MHD_get_timeout(http->daemon, &wait_ms) == MHD_YES;
}

bool pd_http_may_sleep(pd_http *http)
{
    http->streak = 0;
    if (uv_is_active((uv_handle_t *)&http->events))
        return true;
    uv_poll_start(&http->events, UV_READABLE, on_events);
    http->api->poller->loop_due_ns = 0; /* which is when that takes effect */
    return false;
}

size_t pd_http_connection_count(const pd_http *http)
{
    return http->client_count;
}

void pd_http_drain(pd_http *http)
{
    http->draining_since_ns = pd_now_ns();
    pd_http_check_clients_later(http);
}

void pd_http_stop(pd_http *http)
{
    uv_close((uv_handle_t *)&http->events, NULL);
    uv_close((uv_handle_t *)&http->check_timer, NULL);
    pd_sequences_stop(&http->sequences);
}
