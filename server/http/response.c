#include "http/response.h"

#include <stdio.h>

#include "common/number.h"
#include "common/text.h"

#define JSON_TYPE "application/json"

static unsigned status_of(pd_code code)
{
    switch (code) {
    case PD_UNKNOWN_MODEL:
        return MHD_HTTP_NOT_FOUND;
    case PD_OVERLOADED:
    case PD_UNAVAILABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case PD_TIMED_OUT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    case PD_DENIED:
        return MHD_HTTP_FORBIDDEN;
    case PD_SYSTEM:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    default:
        return MHD_HTTP_BAD_REQUEST;
    }
}

void pd_http_response_fail(pd_http_response *response, unsigned status, const pd_error *failure)
{
    pd_error copy = *failure;

    pd_http_buffer_clear(&response->body);
    *response = (pd_http_response){status ? status : status_of(failure->code), failure->code, response->body};
    pd_text_make_printable(copy.message);
    pd_put_string(&response->body, "{\"error\":", copy.message);
    pd_put(&response->body, "}");
}

static bool add_header(struct MHD_Response *made, const char *name, const char *value)
{
    return !value || MHD_add_response_header(made, name, value) == MHD_YES;
}

static bool add_headers(struct MHD_Response *made, const pd_http_response *response, bool is_last)
{
    const char *type = response->has_binary ? "application/octet-stream" : response->type;
    char json_size[PD_NUMBER_TEXT_MAX + 1];

    *pd_number_print(json_size, &response->json_size, PD_UINT64) = '\0';
    return add_header(made, MHD_HTTP_HEADER_CONTENT_TYPE, type ? type : JSON_TYPE) &&
           add_header(made, "Inference-Header-Content-Length", response->has_binary ? json_size : NULL) &&
           add_header(made, MHD_HTTP_HEADER_ALLOW, response->allowed) &&
           add_header(made, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                      response->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL) &&
           add_header(made, MHD_HTTP_HEADER_CONNECTION, is_last ? "close" : NULL);
}

enum MHD_Result pd_http_response_queue(const pd_http_response *response, struct MHD_Connection *connection,
                                       bool is_last)
{
    const pd_http_buffer *body = &response->body;
    struct MHD_Response *made =
        body->has_failed ? NULL : MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_PERSISTENT);

    if (!made)
        return MHD_NO;

    const enum MHD_Result result =
        add_headers(made, response, is_last) ? MHD_queue_response(connection, response->status, made) : MHD_NO;
    MHD_destroy_response(made);
    return result;
}

void pd_http_response_blurt(const pd_http_response *response, int fd)
{
    if (!response->body.has_failed)
        dprintf(fd,
                "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: " JSON_TYPE "\r\nContent-Length: %zu\r\n\r\n%.*s",
                response->status, MHD_get_reason_phrase_for(response->status), response->body.size,
                (int)response->body.size, response->body.data);
}
