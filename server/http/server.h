/* The Open Inference Protocol over HTTP, as a front end to a worker's handlers: a request becomes a frame of the
 * daemon's own protocol, and the reply frame becomes the response. docs/http.md is its manual.
 *
 * Threads: all of server/http belongs to that worker, but for the two functions that say otherwise. */
#ifndef PD_HTTP_SERVER_H
#define PD_HTTP_SERVER_H

#include "api/session.h"

typedef struct pd_http pd_http;

/* Connections past max_connections that are let in for one request, so that a full daemon is seen to be alive. */
enum { PD_HTTP_SURPLUS_MAX = 32 };

/* A connection has ended. */
typedef void pd_http_release_fn(void *context, bool was_surplus);

/* The caller owns the result. It takes its limits and tokens from `api`, as they are at each request. */
pd_http *pd_http_start(pd_api *api, pd_http_release_fn *release, void *context, pd_error *err);

/* At the start, and whenever the tokens may have changed. */
void pd_http_configure(pd_http *http, uint64_t sequence_idle_ns);

/* Takes over the socket, even when it fails. The result is only for pd_http_attach(). From any thread. */
pd_session *pd_http_session_make(int fd, const pd_peer *peer);

void pd_http_attach(pd_http *http, pd_session *session);

/* Tells a client why it is not served, and closes the socket. From any thread. */
void pd_http_refuse(int fd, const pd_error *reason);

/* Reads, writes, and does a slice of each large request. True if there was anything to do. */
bool pd_http_poll(pd_http *http);

/* Before each sleep. After false, take another turn instead. */
bool pd_http_may_sleep(pd_http *http);

size_t pd_http_connection_count(const pd_http *http);

/* Once the runner is draining. Each connection closes after its next response, or soon if no request comes. */
void pd_http_drain(pd_http *http);

/* There must be no connections. The loop must run once more before it is freed. */
void pd_http_stop(pd_http *http);

/* Accepts NULL. */
void pd_http_free(pd_http *http);

#endif
