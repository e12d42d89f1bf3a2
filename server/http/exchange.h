/* Takes a client through one request and its response, as libmicrohttpd calls back.
 *
 * While the handler queues no response, libmicrohttpd calls it again at every turn. That drives the slices of a large
 * inference, and spares a short wait the system calls of suspending the connection. */
#ifndef PD_HTTP_EXCHANGE_H
#define PD_HTTP_EXCHANGE_H

#include "http/client.h"

/* An MHD_AccessHandlerCallback. */
enum MHD_Result pd_http_exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                         const char *method, const char *version, const char *bytes, size_t *size,
                                         void **request);

/* An MHD_RequestCompletedCallback. */
void pd_http_exchange_end(void *context, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode reason);

#endif
