/* Packs and sends replies other than predictions. */
#ifndef PD_REPLY_H
#define PD_REPLY_H

#include "api/request.h"

/* A Reply of one kind, as in PD_REPLY_OF(STATUS, status, &message). */
#define PD_REPLY_OF(KIND, member, message)                                                                        \
    {                                                                                                             \
        .base = PROTOBUF_C_MESSAGE_INIT(&pd__wire__reply__descriptor), .kind_case = PD__WIRE__REPLY__KIND_##KIND, \
        .member = (message)                                                                                       \
    }

/* The caller owns the block. */
pd_outgoing *pd_reply_pack(pd_pool *pool, uint64_t id, const Pd__Wire__Reply *reply, pd_error *err);
pd_outgoing *pd_reply_pack_error(pd_pool *pool, uint64_t id, const pd_error *failure);

bool pd_reply_send(const pd_request *request, const Pd__Wire__Reply *reply, pd_error *err);
bool pd_reply_send_frame(const pd_request *request, const pd_frame *frame, pd_error *err);
bool pd_reply_done(const pd_request *request, pd_error *err);

/* Sends an Error. If even that fails it closes the connection, so that the client never waits in vain. */
void pd_reply_fail(pd_session *session, uint64_t id, const pd_error *failure);

#endif
