#include "api/reply.h"

#include "common/text.h"

pd_outgoing *pd_reply_pack(pd_pool *pool, uint64_t id, const Pd__Wire__Reply *reply, pd_error *err)
{
    size_t size = pd__wire__reply__get_packed_size(reply);
    pd_outgoing *outgoing = pd_pool_take(pool, sizeof *outgoing + PD_FRAME_OVERHEAD + 2 * size);

    if (!outgoing) {
        pd_fail_memory(err);
        return NULL;
    }

    uint8_t *body = (uint8_t *)(outgoing + 1), *frame = body + size;
    pd__wire__reply__pack(reply, body);

    const uint8_t *end = pd_frame_write_head(&(pd_frame){.id = id, .body = {body, size}}, PD_REPLY, frame);
    *outgoing = (pd_outgoing){.data = frame, .size = (size_t)(end - frame)};
    return outgoing;
}

pd_outgoing *pd_reply_pack_error(pd_pool *pool, uint64_t id, const pd_error *failure)
{
    Pd__Wire__Error error = PD__WIRE__ERROR__INIT;
    const Pd__Wire__Reply reply = PD_REPLY_OF(ERROR, error, &error);
    pd_error copy = *failure, ignored;

    /* It may quote a client's bytes, and most protobuf libraries refuse a string that is not UTF-8. */
    pd_text_make_printable(copy.message);
    error.code = (Pd__Wire__Code)copy.code;
    error.message = copy.message;
    return pd_reply_pack(pool, id, &reply, &ignored);
}

bool pd_reply_send(const pd_request *request, const Pd__Wire__Reply *reply, pd_error *err)
{
    pd_outgoing *outgoing = pd_reply_pack(request->session->api->poller->pool, request->frame.id, reply, err);

    if (outgoing)
        pd_connection_send(&request->session->connection, outgoing);
    return outgoing != NULL;
}

void pd_reply_fail(pd_session *session, uint64_t id, const pd_error *failure)
{
    pd_outgoing *outgoing = pd_reply_pack_error(session->api->poller->pool, id, failure);

    if (outgoing)
        pd_connection_send(&session->connection, outgoing);
    else
        pd_connection_close(&session->connection);
}
