#include "api/lobby.h"

#include <utlist.h>

#include "api/reply.h"
#include "common/clock.h"

static bool may_predict(const pd_session *session)
{
    return !session->is_surplus &&
           pd_access_rights(&session->api->access, &session->connection.peer, &session->token) >= PD_MAY_PREDICT;
}

void pd_lobby_add(pd_session *session)
{
    pd_lobby *lobby = &session->api->lobby;

    session->connection.is_stranger = true;
    session->token_due_ns = pd_now_ns() + session->api->access.timeout_ns;
    DL_APPEND2(lobby->sessions, session, prev_waiting, next_waiting);
    lobby->count++;
}

void pd_lobby_leave(pd_session *session)
{
    pd_lobby *lobby = &session->api->lobby;

    if (!session->connection.is_stranger)
        return;
    session->connection.is_stranger = false;
    DL_DELETE2(lobby->sessions, session, prev_waiting, next_waiting);
    lobby->count--;
}

/* Its token may have come and not been read, as when many clients connect at once. */
static void put_out(pd_session *session, const pd_error *reason)
{
    pd_connection *connection = &session->connection;

    pd_connection_read(connection);
    if (!connection->is_stranger)
        return;
    pd_connection_dismiss(connection, reason);
    pd_lobby_leave(session);
}

static void on_time_up(uv_timer_t *timer)
{
    static const pd_error late = {PD_DENIED, "no token came within auth_timeout_ms"};
    pd_lobby *lobby = PD_CONTAINER(timer, pd_lobby, timer);
    uint64_t now_ns = pd_now_ns();

    while (lobby->sessions && lobby->sessions->token_due_ns <= now_ns)
        put_out(lobby->sessions, &late);
    if (lobby->sessions)
        uv_timer_start(timer, on_time_up, (lobby->sessions->token_due_ns - now_ns) / PD_MILLISECOND + 1, 0);
}

void pd_lobby_enter(pd_session *session)
{
    static const pd_error crowded = {PD_OVERLOADED, "too many connections have yet to give a token"};
    pd_lobby *lobby = &session->api->lobby;

    if (may_predict(session))
        return;
    while (lobby->sessions && lobby->count >= session->api->access.max_strangers)
        put_out(lobby->sessions, &crowded);
    pd_lobby_add(session);
    if (lobby->count == 1)
        uv_timer_start(&lobby->timer, on_time_up, session->api->access.timeout_ns / PD_MILLISECOND, 0);
}

bool pd_api_authenticate(const pd_request *request, const char *token, pd_error *err)
{
    pd_session *session = request->session;

    session->token = pd_digest_of((pd_span){(const uint8_t *)token, strlen(token)});
    if (!may_predict(session)) {
        pd_connection_dismiss(&session->connection, &(pd_error){PD_DENIED, "the token is wrong"});
        return true;
    }
    pd_lobby_leave(session);
    return pd_reply_done(request, err);
}

static bool is_operators(const Pd__Wire__Request *message)
{
    return message->kind_case == PD__WIRE__REQUEST__KIND_GET_STATUS ||
           message->kind_case == PD__WIRE__REQUEST__KIND_RELOAD;
}

void pd_lobby_receive(const pd_request *request)
{
    static const pd_error full = {PD_OVERLOADED, "it is at max_connections"};
    pd_error err;
    const Pd__Wire__Request *message = pd_request_unpack(request, &err);

    if (request->session->is_surplus && message && is_operators(message))
        pd_request_serve(request);
    else if (request->session->is_surplus)
        pd_connection_dismiss(&request->session->connection, &full);
    else if (!message || message->kind_case != PD__WIRE__REQUEST__KIND_AUTHENTICATE)
        pd_connection_dismiss(&request->session->connection, &pd_token_is_missing);
    else if (!pd_api_authenticate(request, message->authenticate->token, &err))
        pd_request_fail(request, &err);
}

void pd_api_set_access(pd_api *api, const pd_access *access)
{
    static const pd_error revoked = {PD_DENIED,
                                     "the daemon's tokens have changed, and this connection has none of them"};
    pd_connection *connection;

    api->access = *access;
    DL_FOREACH (api->poller->connections, connection) {
        pd_session *session = PD_CONTAINER(connection, pd_session, connection);
        if (may_predict(session))
            pd_lobby_leave(session);
        else if (!connection->is_stranger)
            pd_connection_dismiss(connection, &revoked);
    }
}
