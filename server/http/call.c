#include "http/call.h"

#include "api/episode.h"

void pd_http_session_init(pd_session *session, pd_api *api, void (*on_flush)(pd_connection *connection))
{
    session->api = api;
    session->connection.poller = api->poller;
    session->connection.on_flush = on_flush;
}

void pd_http_call_send(pd_http_call *call, pd_session *session)
{
    session->connection.state = PD_OPEN;
    call->request.session = session;
    call->request.frame.id = 1;
    call->was_sent = true;
    if (call->request.frame.episode)
        pd_episode_receive(&call->request);
    else
        pd_request_serve(&call->request);
}

bool pd_http_call_collect(pd_http_call *call, pd_error *failure)
{
    pd_connection *connection = &call->request.session->connection;
    pd_frame frame;

    call->reply = pd_connection_take_outgoing(connection);
    if (!call->reply) {
        *failure = (pd_error){PD_SYSTEM, "out of memory"};
        return connection->state == PD_CLOSED; /* as it is when even an error cannot be packed */
    }
    failure->code = PD_OK;
    if (!pd_frame_read(&frame, PD_REPLY, call->reply->data, failure))
        return true;
    call->outputs = frame.data;
    if (frame.data.size == 0) /* an error has none */
        pd_reply_free(pd_reply_unpack(frame.body, PD__WIRE__REPLY__KIND_PREDICTION, failure));
    return true;
}
