/* Compares the shapes of requests with those that a model declares. */
#include "engine/network_private.h"

static bool may_be_batch(int64_t declared_dim)
{
    return declared_dim == PD_FREE || declared_dim == 1;
}

static bool dims_match(const int64_t *declared, const int64_t *found, size_t count)
{
    for (size_t axis = 0; axis < count; axis++)
        if (declared[axis] != PD_FREE && declared[axis] != found[axis])
            return false;
    return true;
}

/* Only compiling tells whether a first axis of 1 takes more rows, so here it does. */
static bool shape_matches(const pd_shape *declared, const pd_shape *found)
{
    size_t skip = declared->rank && may_be_batch(declared->dims[0]);

    return declared->rank == found->rank && dims_match(declared->dims + skip, found->dims + skip, found->rank - skip);
}

bool pd_fail_shape(const pd_port *port, const pd_shape *found, pd_error *err)
{
    const pd_shape *declared = &port->shape;

    pd_fail(err, PD_BAD_INPUT, "input \"%s\" has shape %s, expected %s", port->name, pd_shape_format(found).text,
            pd_shape_format(declared).text);
    if (declared->rank == found->rank + 1 && may_be_batch(declared->dims[0]) &&
        dims_match(declared->dims + 1, found->dims, found->rank))
        pd_error_append(err, "; add a batch axis");
    else if (declared->rank + 1 == found->rank && dims_match(declared->dims, found->dims + 1, declared->rank))
        pd_error_append(err, "; leave out the first axis");
    return false;
}

bool pd_network_check_shapes(const pd_network *network, const pd_shape shapes[], pd_error *err)
{
    for (size_t i = 0; i < network->signature.input_count; i++) {
        const pd_port *port = &network->signature.inputs[i];

        if (!port->any_rank && !shape_matches(&port->shape, &shapes[i]))
            return pd_fail_shape(port, &shapes[i], err);
    }
    return true;
}

bool pd_network_sample_shapes(const pd_network *network, pd_shape shapes[])
{
    for (size_t i = 0; i < network->signature.input_count; i++) {
        const pd_port *port = &network->signature.inputs[i];

        if (port->any_rank)
            return false;
        shapes[i] = port->shape;
        if (port->shape.rank && port->shape.dims[0] == PD_FREE)
            shapes[i].dims[0] = 1;
        for (size_t axis = 1; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] == PD_FREE)
                return false;
    }
    return true;
}
