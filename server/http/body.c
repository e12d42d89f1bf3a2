#include "http/body.h"

#define ALWAYS_ADMITTED (16 * PD_KIB)

enum { GROWTH = 8 }; /* of a body of unknown length: steep, since copying holds up the others */

void pd_http_body_init(pd_http_body *body, pd_api *api, size_t announced, size_t json_limit)
{
    *body = (pd_http_body){api, {api->poller->pool}, announced, json_limit};
}

bool pd_http_has_room(const pd_api *api, size_t size, size_t held, pd_error *err)
{
    return size <= ALWAYS_ADMITTED || pd_poller_buffered(api->poller) <= api->max_queued_bytes + held ||
           pd_fail(err, PD_OVERLOADED, "waiting requests take more than max_queued_mb (%zu MiB); try again later",
                   api->max_queued_bytes / PD_MIB);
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

    if (!pd_http_has_room(body->api, body->bytes.size + size, body->bytes.size, err))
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
