/* A response, and the status and object that stand for an error. */
#ifndef PD_HTTP_RESPONSE_H
#define PD_HTTP_RESPONSE_H

#include <microhttpd.h>

#include "http/buffer.h"

/* Starts with only the body's pool set. */
typedef struct {
    unsigned status; /* 0 until it is complete */
    pd_code code;
    pd_http_buffer body;
    const char *type;    /* NULL for JSON */
    const char *allowed; /* the methods, for a 405 */
    bool has_binary;
    size_t json_size; /* if binary tensors follow */
} pd_http_response;

/* Replaces what it had. A status of 0 takes the one that suits the error's code. */
void pd_http_response_fail(pd_http_response *response, unsigned status, const pd_error *failure);

/* The body must last until the request is complete. */
enum MHD_Result pd_http_response_queue(const pd_http_response *response, struct MHD_Connection *connection,
                                       bool is_last);

/* For where libmicrohttpd cannot answer: writes a failure straight to a socket that is about to be closed. */
void pd_http_response_blurt(const pd_http_response *response, int fd);

#endif
