/* For clients that take one sample where a model declares a batch. */
#ifndef PD_BATCH_AXIS_H
#define PD_BATCH_AXIS_H

#include "common/predictd_types.h"

/* A model that was exported for one sample declares a 1 there. */
static inline bool pd_has_batch_axis(const pd_port *port)
{
    return port->any_rank || (port->shape.rank > 0 && (port->shape.dims[0] == PD_FREE || port->shape.dims[0] == 1));
}

static inline pd_shape pd_without_first_axis(const pd_shape *shape)
{
    pd_shape rest = {0};

    for (size_t axis = 1; axis < shape->rank; axis++)
        rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

/* The shape must have room for it. */
static inline void pd_add_first_axis(pd_shape *shape, int64_t size)
{
    for (size_t axis = shape->rank++; axis > 0; axis--)
        shape->dims[axis] = shape->dims[axis - 1];
    shape->dims[0] = size;
}

#endif
