#include "http/body.h"

#include "api/predict.h"

enum { GROWTH = 8 }; /* of a body of unknown length: steep, since copying holds up the others */

void pd_http_body_init(pd_http_body *body, pd_api *api, size_t announced, size_t json_limit)
{
    *body = (pd_http_body){api, {api->poller->pool}, announced, json_limit};
}

static size_t unfilled(const pd_http_body *body)
{
    return body->bytes.data ? pd_pool_footprint(body->bytes.data) - body->bytes.size : 0;
}

static bool append(pd_http_body *body, const char *bytes, size_t size, pd_error *err)
{
    pd_http_buffer *buffer = &body->bytes;
    const size_t needed = buffer->size + size;
    const size_t foreseen =
        body->announced ? body->announced : PD_MIN(GROWTH * needed, body->api->poller->limits.max_frame);

    if (needed >= buffer->capacity && !pd_http_buffer_reserve(buffer, PD_MAX(needed, foreseen) + 1))
        return pd_fail_memory(err);
    pd_put_bytes(buffer, bytes, size);
    buffer->data[buffer->size] = '\0';
    pd_outline_scan(&body->outline, buffer->data, pd_http_body_json_size(body));
    return true;
}

bool pd_http_body_add(pd_http_body *body, const char *bytes, size_t size, pd_error *err)
{
    pd_poller *poller = body->api->poller;

    if (!pd_api_has_room(body->api, body->bytes.size + size, body->bytes.size, err))
        return false;
    poller->unfilled -= unfilled(body);

    const bool ok = append(body, bytes, size, err);
    poller->unfilled += unfilled(body);
    return ok;
}

void pd_http_body_free(pd_http_body *body)
{
    body->api->poller->unfilled -= unfilled(body);
    pd_http_buffer_clear(&body->bytes);
}
