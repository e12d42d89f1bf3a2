#include "api/reply.h"

#include "common/text.h"

static pd_outgoing *pack_frame(pd_pool *pool, const pd_frame *frame, pd_error *err)
{
    pd_outgoing *outgoing =
        pd_pool_take(pool, sizeof *outgoing + PD_FRAME_OVERHEAD + frame->body.size + frame->data.size);

    if (!outgoing) {
        pd_fail_memory(err);
        return NULL;
    }

    uint8_t *start = (uint8_t *)(outgoing + 1), *data = pd_frame_write_head(frame, PD_REPLY, start);
    if (frame->data.size > 0)
        memcpy(data, frame->data.data, frame->data.size);
    *outgoing = (pd_outgoing){.data = start, .size = pd_frame_size(start)};
    return outgoing;
}

/* A block from the pool; {0} without memory. */
static pd_bytes pack_body(pd_pool *pool, const Pd__Wire__Reply *reply)
{
    uint8_t *body = pd_pool_take(pool, pd__wire__reply__get_packed_size(reply));

    return (pd_bytes){body, body ? pd__wire__reply__pack(reply, body) : 0};
}

static pd_bytes pack_error_body(pd_pool *pool, const pd_error *failure)
{
    Pd__Wire__Error error = PD__WIRE__ERROR__INIT;
    pd_error copy = *failure;

    /* It may quote a client's bytes, and most protobuf libraries refuse a string that is not UTF-8. */
    pd_text_make_printable(copy.message);
    error.code = (Pd__Wire__Code)copy.code;
    error.message = copy.message;
    return pack_body(pool, &(Pd__Wire__Reply)PD_REPLY_OF(ERROR, error, &error));
}

static pd_outgoing *frame_body(pd_pool *pool, uint64_t id, pd_bytes body, pd_error *err)
{
    if (body.data)
        return pack_frame(pool, &(pd_frame){.id = id, .body = {body.data, body.size}}, err);
    pd_fail_memory(err);
    return NULL;
}

pd_outgoing *pd_reply_pack(pd_pool *pool, uint64_t id, const Pd__Wire__Reply *reply, pd_error *err)
{
    const pd_bytes body = pack_body(pool, reply);
    pd_outgoing *outgoing = frame_body(pool, id, body, err);

    pd_pool_release(pool, body.data);
    return outgoing;
}

pd_outgoing *pd_reply_pack_error(pd_pool *pool, uint64_t id, const pd_error *failure)
{
    pd_error ignored;
    const pd_bytes body = pack_error_body(pool, failure);
    pd_outgoing *outgoing = frame_body(pool, id, body, &ignored);

    pd_pool_release(pool, body.data);
    return outgoing;
}

static pd_bytes error_body(pd_api *api, const pd_error *failure)
{
    if (!api->last_error_body.data || failure->code != api->last_error.code ||
        strcmp(failure->message, api->last_error.message) != 0) {
        pd_pool_release(api->poller->pool, api->last_error_body.data);
        api->last_error_body = pack_error_body(api->poller->pool, failure);
        api->last_error = *failure;
    }
    return api->last_error_body;
}

static bool send_packed(pd_session *session, pd_outgoing *outgoing)
{
    if (outgoing)
        pd_connection_send(&session->connection, outgoing);
    return outgoing != NULL;
}

bool pd_reply_send(const pd_request *request, const Pd__Wire__Reply *reply, pd_error *err)
{
    return send_packed(request->session,
                       pd_reply_pack(request->session->api->poller->pool, request->frame.id, reply, err));
}

bool pd_reply_send_frame(const pd_request *request, const pd_frame *frame, pd_error *err)
{
    return send_packed(request->session, pack_frame(request->session->api->poller->pool, frame, err));
}

bool pd_reply_done(const pd_request *request, pd_error *err)
{
    Pd__Wire__Done done = PD__WIRE__DONE__INIT;

    return pd_reply_send(request, &(Pd__Wire__Reply)PD_REPLY_OF(DONE, done, &done), err);
}

void pd_reply_fail(pd_session *session, uint64_t id, const pd_error *failure)
{
    pd_api *api = session->api;
    pd_worker_tally *tally = &api->runner->tally;
    pd_error ignored;

    pd_counter_add(id ? &tally->errors[failure->code] : &tally->dismissals[failure->code], 1);
    if (!send_packed(session, frame_body(api->poller->pool, id, error_body(api, failure), &ignored)))
        pd_connection_close(&session->connection);
}
