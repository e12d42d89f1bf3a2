#include "http/buffer.h"

#include <stdio.h>

#include "common/number.h"
#include "common/text.h"

enum { SMALLEST = 480 };

bool pd_http_buffer_reserve(pd_http_buffer *buffer, size_t capacity)
{
    if (capacity <= buffer->capacity)
        return true;

    char *data = pd_pool_take(buffer->pool, capacity);
    if (!data) {
        buffer->has_failed = true;
        return false;
    }
    if (buffer->data)
        memcpy(data, buffer->data, buffer->size);
    pd_pool_release(buffer->pool, buffer->data);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void pd_http_buffer_clear(pd_http_buffer *buffer)
{
    pd_pool_release(buffer->pool, buffer->data);
    *buffer = (pd_http_buffer){buffer->pool};
}

void pd_put_bytes(pd_http_buffer *buffer, const void *bytes, size_t size)
{
    const size_t end = buffer->size + size;

    if (size == 0 || (end > buffer->capacity && !pd_http_buffer_reserve(buffer, PD_MAX(2 * end, (size_t)SMALLEST))))
        return;
    memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size = end;
}

void pd_put_string(pd_http_buffer *buffer, const char *before, const char *text)
{
    const unsigned last_plain = pd_text_is_valid(text, strlen(text)) ? UINT8_MAX : INT8_MAX;
    char escape[sizeof "\\u0000"];

    pd_put(buffer, before);
    pd_put(buffer, "\"");
    for (const char *plain = text;; text++) {
        const uint8_t byte = (uint8_t)*text;
        if (byte >= ' ' && byte <= last_plain && byte != '"' && byte != '\\')
            continue;
        pd_put_bytes(buffer, plain, (size_t)(text - plain));
        if (!byte)
            break;
        snprintf(escape, sizeof escape, byte == '"' || byte == '\\' ? "\\%c" : "\\u%04x", byte);
        pd_put(buffer, escape);
        plain = text + 1;
    }
    pd_put(buffer, "\"");
}

void pd_put_number(pd_http_buffer *buffer, const char *before, int64_t number)
{
    char text[PD_NUMBER_TEXT_MAX];

    pd_put(buffer, before);
    pd_put_bytes(buffer, text, (size_t)(pd_number_print(text, &number, PD_INT64) - text));
}

void pd_put_list(pd_http_buffer *buffer, const char *before, const int64_t numbers[], size_t count)
{
    pd_put(buffer, before);
    pd_put(buffer, "[");
    for (size_t i = 0; i < count; i++)
        pd_put_number(buffer, i ? "," : "", numbers[i]);
    pd_put(buffer, "]");
}
