/* Where a session waits until it has shown a token. It may stay only briefly, and the first to come is put out when too
 * many wait, so strangers cannot use up the daemon's memory or connections. A surplus session never gets further. */
#ifndef PD_LOBBY_H
#define PD_LOBBY_H

#include "api/request.h"

/* For a session that has come to this worker. It stays out if its peer may predict already. */
void pd_lobby_enter(pd_session *session);

/* Only lists it, for an owner that puts sessions out itself. */
void pd_lobby_add(pd_session *session);

/* Does nothing to a session that is not there. */
void pd_lobby_leave(pd_session *session);

/* Takes a request of a session that waits, which must be Authenticate or, from a surplus one, an operator's. */
void pd_lobby_receive(const pd_request *request);

/* Answers Authenticate, or closes the connection. */
bool pd_api_authenticate(const pd_request *request, const char *token, pd_error *err);

#endif
