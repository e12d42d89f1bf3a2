#include "client/ctl/tensor_file/elements.h"

#include <stdlib.h>

#include "common/tensor.h"

static bool grow(pd_elements *elements, pd_error *err)
{
    const size_t capacity = PD_MAX(2 * elements->capacity, PD_KIB);

    if (capacity > PD_INPUT_LIMIT)
        return pd_fail(err, PD_BAD_INPUT, "the numbers take more than the limit of %zu MiB", PD_INPUT_LIMIT / PD_MIB);

    uint8_t *data = realloc(elements->bytes.data, capacity);
    if (!data)
        return pd_fail_memory(err);
    elements->bytes.data = data;
    elements->capacity = capacity;
    return true;
}

bool pd_elements_add(pd_elements *elements, pd_number number, pd_error *err)
{
    const size_t used = elements->bytes.size;

    if (used == elements->capacity && !grow(elements, err))
        return false;
    elements->bytes.size += pd_dtype_size(elements->dtype);
    return pd_number_store(elements->bytes.data + used, elements->dtype, number, err);
}
