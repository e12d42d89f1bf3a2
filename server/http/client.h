/* One HTTP connection: from its hand-over to its end. */
#ifndef PD_HTTP_CLIENT_H
#define PD_HTTP_CLIENT_H

#include "http/inference.h"
#include "http/server.h"

typedef struct pd_http_client pd_http_client;

struct pd_http {
    pd_api *api;
    pd_http_release_fn *release;
    void *context;

    struct MHD_Daemon *daemon;
    uv_poll_t events; /* on its epoll descriptor, so that a sleeping thread wakes */
    pd_http_parser *parser;
    pd_sequences sequences;
    bool found_work;
    unsigned streak; /* of turns that found work, with no sleep between */

    pd_http_client *clients;
    pd_http_client *arrivals; /* not yet among them: libmicrohttpd 1.0 takes up a connection only when it next runs */
    size_t client_count;
    uv_timer_t check_timer;
    uint64_t draining_since_ns;
};

typedef enum {
    PD_HTTP_IDLE, /* or reading headers */
    PD_HTTP_RECEIVING,
    PD_HTTP_WORKING,
    PD_HTTP_SUSPENDED,
    PD_HTTP_SENDING,
} pd_http_stage;

struct pd_http_client {
    pd_session session;
    pd_http *http;
    int fd;                            /* lasts a little longer than the connection if it lingers; then -1 */
    struct MHD_Connection *connection; /* NULL once it has closed */
    pd_http_stage stage;
    uint64_t staged_ns; /* when its work, or its response, began */

    size_t received; /* of the body */
    pd_inference *inference;
    pd_http_response response;
    bool is_last_request;
    bool may_still_send; /* the rest of a body that was refused */

    uv_poll_t hang_up;
    bool is_watched, has_hung_up;
    pd_http_client *prev, *next;
};

static inline pd_http_client *pd_http_client_of(pd_session *session)
{
    return PD_CONTAINER(session, pd_http_client, session);
}

/* An MHD_NotifyConnectionCallback. */
void pd_http_client_notify(void *context, struct MHD_Connection *connection, void **socket_context,
                           enum MHD_ConnectionNotificationCode event);

/* After libmicrohttpd has run: it has closed the sockets of those that are left. */
void pd_http_forget_arrivals(pd_http *http);

static inline bool pd_http_client_waits(const pd_http_client *client)
{
    return client->inference && client->inference->stage == PD_INFERENCE_WAITING;
}

void pd_http_client_end_request(pd_http_client *client);

#endif
