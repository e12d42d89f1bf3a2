#include "api/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "api/describe.h"
#include "api/episode.h"
#include "api/lobby.h"
#include "api/predict.h"
#include "api/publish.h"
#include "api/reply.h"
#include "common/log.h"

static pd_session *session_of(pd_connection *connection)
{
    return PD_CONTAINER(connection, pd_session, connection);
}

static bool open_rings(const pd_request *request, pd_error *err)
{
    Pd__Wire__Ring ring = PD__WIRE__RING__INIT;
    Pd__Wire__Reply reply = PD_REPLY_OF(RING, ring, &ring);
    pd_pool *pool = request->session->api->poller->pool;

    ring.capacity = PD_RING_CAPACITY;

    pd_outgoing *outgoing = pd_reply_pack(pool, request->frame.id, &reply, err);
    bool ok = outgoing && pd_connection_open_rings(&request->session->connection, outgoing, err);
    pd_pool_release(pool, outgoing);
    return ok;
}

static bool dispatch(const pd_request *request, const Pd__Wire__Request *message, pd_error *err)
{
    if (request->episode && message->kind_case != PD__WIRE__REQUEST__KIND_PREDICT &&
        message->kind_case != PD__WIRE__REQUEST__KIND_END_EPISODE)
        return pd_fail(err, PD_PROTOCOL, "only Predict and EndEpisode can name an episode");
    switch (message->kind_case) {
    case PD__WIRE__REQUEST__KIND_PREDICT:
        return pd_api_predict(request, message->predict, err);
    case PD__WIRE__REQUEST__KIND_LIST_MODELS:
        return pd_request_check_share(request, err) && pd_api_list_models(request, message->list_models->name, err);
    case PD__WIRE__REQUEST__KIND_GET_STATUS:
        return pd_request_check_share(request, err) && pd_api_get_status(request, err);
    case PD__WIRE__REQUEST__KIND_OPEN_RING:
        return open_rings(request, err);
    case PD__WIRE__REQUEST__KIND_END_EPISODE:
        return pd_episode_end(request, err);
    case PD__WIRE__REQUEST__KIND_PUBLISH:
        return pd_api_change(request, PD_PUBLISH, message->publish->model, err);
    case PD__WIRE__REQUEST__KIND_UNLOAD:
        return pd_api_change(request, PD_UNLOAD, message->unload->model, err);
    case PD__WIRE__REQUEST__KIND_RELOAD:
        return pd_api_change(request, PD_RELOAD, "", err);
    case PD__WIRE__REQUEST__KIND_AUTHENTICATE:
        return pd_api_authenticate(request, message->authenticate->token, err);
    default:
        return pd_fail(err, PD_PROTOCOL, "the request is empty, or of a kind that predictd " PD_VERSION " lacks");
    }
}

void pd_request_fail(const pd_request *request, const pd_error *failure)
{
    pd_reply_fail(request->session, request->frame.id, failure);
    if (request->episode)
        pd_episode_end_turn(request);
}

void pd_request_serve(const pd_request *request)
{
    pd_session *session = request->session;
    pd_form *form = pd_form_find(session, request->frame.body);
    const Pd__Wire__Request *message = NULL;
    pd_error err;

    if (!form && !(message = pd_request_unpack(request, &err))) {
        pd_connection_dismiss(&session->connection, &err);
        if (request->episode)
            pd_episode_end_turn(request);
    } else if (!(form ? pd_api_predict_as(request, form, &err) : dispatch(request, message, &err))) {
        pd_request_fail(request, &err);
    }
}

static void on_frame(pd_connection *connection, const uint8_t *frame, void *block)
{
    static const pd_error stopping = {PD_UNAVAILABLE, "the daemon is stopping"};
    pd_request request = {.session = session_of(connection), .block = block, .received_ns = connection->poller->now_ns};
    pd_error err;

    if (!pd_frame_read(&request.frame, PD_REQUEST, frame, &err))
        pd_connection_dismiss(connection, &err);
    else if (connection->is_stranger)
        pd_lobby_receive(&request);
    else if (connection->state == PD_DRAINING)
        pd_reply_fail(request.session, request.frame.id, &stopping);
    else if (request.frame.episode)
        pd_episode_receive(&request);
    else
        pd_request_serve(&request);
}

static void on_dismissed(pd_connection *connection, const pd_error *reason)
{
    if (session_of(connection)->is_surplus) /* it has had its notice */
        return;
    if (reason->code != PD_UNAVAILABLE)
        pd_log_limited(PD_LOG_WARNING, "closing the connection of %s: %s", connection->peer.name, reason->message);
    pd_reply_fail(session_of(connection), 0, reason);
}

static void on_closed(pd_connection *connection)
{
    session_of(connection)->caller.is_gone = true;
    pd_lobby_leave(session_of(connection));
}

static void on_detached(pd_connection *connection)
{
    pd_session *session = session_of(connection);

    session->api->on_detached(session->api->context, session);
}

static void on_cut_short(pd_connection *connection)
{
    session_of(connection)->api->runner->has_unread_input = true;
}

const pd_connection_handler pd_session_handler = {on_frame, on_dismissed, on_closed, on_detached, on_cut_short};

pd_session *pd_session_make(int fd, const pd_peer *peer)
{
    pd_session *session = malloc(sizeof *session);

    if (session)
        *session = (pd_session){.connection = {.channel.fd = fd, .peer = *peer}};
    else
        pd_session_refuse(fd, &(pd_error){PD_SYSTEM, "out of memory"});
    return session;
}

bool pd_session_attach(pd_session *session, pd_api *api)
{
    pd_error err;

    session->api = api;
    if (pd_connection_attach(&session->connection, api->poller, &err)) {
        pd_lobby_enter(session);
        return true;
    }
    pd_log_limited(PD_LOG_WARNING, "%s", err.message);
    session->connection.state = PD_CLOSED;
    api->on_detached(api->context, session);
    return false;
}

bool pd_session_is_closed(const pd_session *session)
{
    return session->connection.state == PD_CLOSED;
}

void pd_session_free(pd_session *session)
{
    pd_episodes_free(session);
    pd_channel_close(&session->connection.channel);
    free(session);
}

void pd_session_give_notice(int fd, const pd_error *reason)
{
    pd_channel channel = {.fd = fd};
    pd_pool pool = {0};
    pd_outgoing *notice = pd_reply_pack_error(&pool, 0, reason);

    if (notice)
        pd_channel_send(&channel, &(struct iovec){notice->data, notice->size}, 1);
    pd_pool_release(&pool, notice);
    pd_pool_trim(&pool);
}

void pd_session_refuse(int fd, const pd_error *reason)
{
    pd_session_give_notice(fd, reason);
    close(fd);
}

void pd_api_start(pd_api *api)
{
    uv_timer_init(api->poller->loop, &api->lobby.timer);
}

void pd_api_stop(pd_api *api)
{
    uv_close((uv_handle_t *)&api->lobby.timer, NULL);
    pd_pool_release(api->poller->pool, api->last_error_body.data);
    for (size_t slot = 0; slot < PD_FORM_SLOTS; slot++)
        pd_pool_release(api->poller->pool, api->forms[slot]);
}
