/* A request on its way through a worker. */
#ifndef PD_REQUEST_H
#define PD_REQUEST_H

#include "api/session.h"
#include "proto/message.h"

/* Lets whoever made a Predict see its form, and refuse it, just before it is queued. */
typedef struct pd_form_check {
    bool (*run)(struct pd_form_check *check, const pd_form *form, pd_error *err);
} pd_form_check;

typedef struct {
    pd_session *session;
    pd_frame frame;
    void *block; /* from the pool; holds the frame's bytes */
    uint64_t received_ns;
    pd_episode_record *episode; /* the one that it names, if any */
    pd_form_check *check;       /* may be NULL */
} pd_request;

/* Answers it, now or later. */
void pd_request_serve(const pd_request *request);

/* Answers it with an Error. */
void pd_request_fail(const pd_request *request, const pd_error *failure);

/* Parses the body into the worker's scratch memory, where it lasts until the next one is parsed. */
const Pd__Wire__Request *pd_request_unpack(const pd_request *request, pd_error *err);

/* One read can bring many small requests with large replies, before the connection's own bound acts. */
static inline bool pd_request_check_share(const pd_request *request, pd_error *err)
{
    return request->session->connection.held_bytes <= request->session->api->max_queued_bytes / 2 ||
           pd_fail(err, PD_OVERLOADED, "this connection holds half of max_queued_mb; collect some replies first");
}

/* Keeps its bytes, and its session, for a reply that comes later. `extra` is other memory that it holds. */
static inline void pd_request_hold(const pd_request *request, size_t extra)
{
    pd_pool_retain(request->block);
    pd_connection_owe(&request->session->connection, request->frame.data.size + extra);
}

static inline void pd_request_let_go(const pd_request *request, size_t extra)
{
    pd_pool_release(request->session->api->poller->pool, request->block);
    pd_connection_settle(&request->session->connection, request->frame.data.size + extra);
}

#endif
