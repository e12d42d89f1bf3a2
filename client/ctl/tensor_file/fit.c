/* Text cannot say which axis is the batch, and CSV has only two. Where several
 * of the readings below apply, they give the same shape. None reorders elements. */
#include "client/ctl/tensor_file/formats.h"
#include "common/batch_axis.h"
#include "common/tensor.h"

static pd_shape with_first_axis(int64_t rows, pd_shape shape)
{
    pd_add_first_axis(&shape, rows);
    return shape;
}

static pd_shape without_ones(const pd_shape *shape)
{
    pd_shape rest = {0};

    for (size_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

static bool matches(const pd_shape *written, const pd_shape *declared)
{
    if (written->rank != declared->rank)
        return false;
    for (size_t axis = 0; axis < declared->rank; axis++)
        if (declared->dims[axis] != PD_FREE && declared->dims[axis] != written->dims[axis])
            return false;
    return true;
}

/* Whether `declared` has no free axis, and `written` is it flattened or give or take axes of size 1. */
static bool spells(const pd_shape *written, const pd_shape *declared)
{
    const pd_shape have = without_ones(written), want = without_ones(declared);
    size_t count;

    if (!pd_tensor_size(PD_UINT8, declared, &count))
        return false;
    return have.rank <= 1 ? pd_shape_count(&have) == count : pd_shape_equal(&have, &want);
}

pd_shape pd_fit_shape(const pd_shape *written, const pd_port *port)
{
    const pd_shape *declared = &port->shape;

    if (port->any_rank || matches(written, declared))
        return *written;
    if (spells(written, declared))
        return *declared;
    if (!pd_has_batch_axis(port))
        return *written;

    const pd_shape sample = pd_without_first_axis(declared), row = pd_without_first_axis(written);
    if (matches(written, &sample))
        return with_first_axis(1, *written);
    if (spells(written, &sample))
        return with_first_axis(1, sample);
    if (written->rank > 0 && spells(&row, &sample))
        return with_first_axis(written->dims[0], sample);
    if (sample.rank == 0 && without_ones(written).rank == 1)
        return without_ones(written);
    return *written;
}
