#include "client/c/buffer.h"

#include <stdlib.h>

#include "common/bulk.h"
#include "common/util.h"

bool pd_buffer_grow(pd_buffer *buffer, size_t capacity, pd_error *err)
{
    capacity = PD_MAX(capacity, 2 * buffer->capacity + PD_CACHE_LINE);

    uint8_t *data = buffer->data ? realloc(buffer->data, capacity) : pd_bulk_malloc(capacity);
    if (!data)
        return pd_fail_memory(err);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}
