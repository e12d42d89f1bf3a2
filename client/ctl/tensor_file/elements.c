#include "client/ctl/tensor_file/elements.h"

#include <math.h>
#include <stdlib.h>

#include "common/convert.h"
#include "common/tensor.h"

bool pd_elements_open(pd_elements *elements, pd_dtype dtype, pd_error *err)
{
    *elements = (pd_elements){.dtype = dtype};
    elements->stream = open_memstream(&elements->data, &elements->size);
    return elements->stream || pd_fail_memory(err);
}

bool pd_elements_add(pd_elements *elements, pd_number number, pd_error *err)
{
    const size_t size = pd_dtype_size(elements->dtype);
    uint64_t element;

    if (++elements->count * size > PD_INPUT_LIMIT)
        return pd_fail(err, PD_BAD_INPUT, "the numbers take more than the limit of %zu MiB", PD_INPUT_LIMIT / PD_MIB);
    if (!pd_convert(&element, elements->dtype, &number.natural, number.dtype, 1, err))
        return false;

    /* Parsing it as a double may have rounded it to another integer. */
    if (number.dtype == PD_FLOAT64 && !pd_dtype_is_float(elements->dtype) && fabs(number.real) >= 0x1p53)
        return pd_fail(err, PD_BAD_INPUT, "%g is not exact; write it as a plain integer that %s can hold", number.real,
                       pd_dtype_name(elements->dtype));
    return fwrite_unlocked(&element, size, 1, elements->stream) == 1 || pd_fail_memory(err);
}

void pd_elements_clear(pd_elements *elements)
{
    rewind(elements->stream);
    elements->count = 0;
}

const void *pd_elements_copy(pd_elements *elements, pd_arena *arena, pd_error *err)
{
    if (fflush(elements->stream) == 0)
        return pd_arena_copy(arena, elements->data, elements->size, err);
    pd_fail_memory(err);
    return NULL;
}

void pd_elements_close(pd_elements *elements)
{
    fclose(elements->stream);
    free(elements->data);
}
