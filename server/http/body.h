/* Collects a request's body, within the daemon's limits on memory. Only the bytes that have come count towards them,
 * so announcing a large body reserves nothing. */
#ifndef PD_HTTP_BODY_H
#define PD_HTTP_BODY_H

#include "api/session.h"
#include "http/buffer.h"
#include "http/outline.h"

typedef struct {
    pd_api *api;
    pd_http_buffer bytes; /* a NUL follows them */
    size_t announced;     /* by Content-Length, or 0 */
    size_t json_limit;    /* where the binary tensors begin; SIZE_MAX if the client did not say */
    pd_outline outline;
} pd_http_body;

void pd_http_body_init(pd_http_body *body, pd_api *api, size_t announced, size_t json_limit);

bool pd_http_body_add(pd_http_body *body, const char *bytes, size_t size, pd_error *err);

static inline size_t pd_http_body_json_size(const pd_http_body *body)
{
    return PD_MIN(body->json_limit, body->bytes.size);
}

/* May be called again. */
void pd_http_body_free(pd_http_body *body);

#endif
