/* A request's headers, and whether it may go on. All of this is decided before its body is read. */
#ifndef PD_HTTP_HEAD_H
#define PD_HTTP_HEAD_H

#include "api/access.h"
#include "http/response.h"

typedef struct {
    size_t length;      /* of the body; 0 if it is chunked */
    size_t json_length; /* SIZE_MAX if it is not given */
    bool is_chunked;
    pd_digest token;
    bool is_authorized; /* it has a token that counts, or needs none */
} pd_http_head;

/* After false the response has the refusal, and the body must not be read. `is_open` waives the token. */
bool pd_http_head_read(pd_http_head *head, struct MHD_Connection *connection, const pd_access *access, bool is_open,
                       size_t body_limit, pd_http_response *response);

bool pd_http_token_counts(const pd_access *access, const pd_digest *token);

void pd_http_refuse_size(pd_http_response *response, size_t body_limit);

#endif
