/* One Predict's trip through the shared handlers, on a session that has no socket. */
#ifndef PD_HTTP_CALL_H
#define PD_HTTP_CALL_H

#include "api/request.h"

typedef struct pd_http_call pd_http_call;

struct pd_http_call {
    /* Set by its owner. The request's bytes must last until on_done(). */
    pd_request request;
    void (*on_done)(pd_http_call *call, const pd_error *failure); /* NULL for success */

    pd_outgoing *reply; /* a block for the owner to release */
    pd_span outputs;    /* in it */
    bool was_sent;      /* so the handlers have counted it */
};

/* `on_flush` is called when a reply may have come, or after pd_http_session_nudge(). */
void pd_http_session_init(pd_session *session, pd_api *api, void (*on_flush)(pd_connection *connection));

static inline void pd_http_session_nudge(pd_session *session)
{
    pd_poller_mark_dirty(session->api->poller, &session->connection);
}

/* Whether the poller is done with it, so that it may be freed. */
static inline bool pd_http_session_is_still(const pd_session *session)
{
    return session->connection.owed == 0 && !session->connection.is_dirty;
}

/* A session has one call at a time. */
void pd_http_call_send(pd_http_call *call, pd_session *session);

/* From on_flush. False if the reply has not come; else failure->code is PD_OK for success. */
bool pd_http_call_collect(pd_http_call *call, pd_error *failure);

#endif
