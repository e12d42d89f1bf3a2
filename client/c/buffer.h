/* Bytes in memory that grows and is reused. */
#ifndef PD_CLIENT_BUFFER_H
#define PD_CLIENT_BUFFER_H

#include "common/error.h"
#include "proto/frame.h"

/* Starts as {0}. Its owner frees `data`. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} pd_buffer;

bool pd_buffer_grow(pd_buffer *buffer, size_t capacity, pd_error *err);

static inline bool pd_buffer_reserve(pd_buffer *buffer, size_t capacity, pd_error *err)
{
    return (buffer->data && capacity <= buffer->capacity) || pd_buffer_grow(buffer, capacity, err);
}

static inline bool pd_buffer_append(pd_buffer *buffer, const void *data, size_t size, pd_error *err)
{
    if (!pd_buffer_reserve(buffer, buffer->size + size, err))
        return false;
    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

static inline bool pd_buffer_assign(pd_buffer *buffer, pd_span bytes, pd_error *err)
{
    buffer->size = 0;
    return pd_buffer_append(buffer, bytes.data, bytes.size, err);
}

static inline pd_span pd_buffer_span(const pd_buffer *buffer)
{
    return (pd_span){buffer->data, buffer->size};
}

static inline void pd_buffer_drop_front(pd_buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0 && buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

#endif
