/* Bytes that grow in a block from the pool, and the pieces of JSON that responses are made of.
 *
 * Running out of memory is noted in the buffer, so that a writer checks once, at the end. */
#ifndef PD_HTTP_BUFFER_H
#define PD_HTTP_BUFFER_H

#include <string.h>

#include "common/error.h"
#include "common/pool.h"

/* Starts with only `pool` set. */
typedef struct {
    pd_pool *pool;
    char *data;
    size_t size, capacity;
    bool has_failed;
} pd_http_buffer;

/* Keeps the contents. */
bool pd_http_buffer_reserve(pd_http_buffer *buffer, size_t capacity);

/* Leaves it empty and usable. */
void pd_http_buffer_clear(pd_http_buffer *buffer);

void pd_put_bytes(pd_http_buffer *buffer, const void *bytes, size_t size);

static inline void pd_put(pd_http_buffer *buffer, const char *text)
{
    pd_put_bytes(buffer, text, strlen(text));
}

/* These write `before` and then a JSON value, which is valid whatever bytes a string has. */
void pd_put_string(pd_http_buffer *buffer, const char *before, const char *text);
void pd_put_number(pd_http_buffer *buffer, const char *before, int64_t number);
void pd_put_list(pd_http_buffer *buffer, const char *before, const int64_t numbers[], size_t count);

#endif
