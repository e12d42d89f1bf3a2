/* Drops the clients that are no longer worth waiting for: those that show no token, stall or have hung up, and idle
 * ones when the daemon stops. Others may stay idle for ever, and cost no CPU. */
#ifndef PD_HTTP_PATIENCE_H
#define PD_HTTP_PATIENCE_H

#include "http/client.h"

/* A new client has a limited time to show a token, if one is needed: it is in the lobby until it has. */
void pd_http_client_distrust(pd_http_client *client);

/* Makes strangers of those whose last token no longer counts. */
void pd_http_distrust_revoked(pd_http *http);

/* Drops the earliest of too many strangers. Call it just after reading, when those with a token have shown it. */
void pd_http_limit_strangers(pd_http *http);

/* Has the time limits checked, until no client can run into one. */
void pd_http_check_clients_later(pd_http *http);

#endif
