#include "api/outputs.h"

#include "common/hash.h"
#include "common/tensor.h"

static bool make_room(size_t *total, size_t copies, size_t size, size_t limit, pd_error *err)
{
    if (copies > (limit - *total) / PD_MAX(size, 1))
        return pd_fail(err, PD_BAD_INPUT, "the outputs would exceed max_frame_mb (%zu MiB); send fewer rows at a time",
                       limit / PD_MIB);
    *total += copies * size;
    return true;
}

static bool lay_out_reply(pd_outputs *outputs, size_t output, const pd_plan_port *port, size_t samples, size_t limit,
                          pd_error *err)
{
    size_t copies = port->is_shared ? 1 : samples;
    pd_shape *shape = &outputs->shapes[output];

    if (port->is_shared && samples == 0)
        return pd_fail(err, PD_BAD_INPUT, "the request has no rows, and this model needs at least one");
    outputs->routes[output] = (pd_route){.offset = outputs->size, .dtype = port->dtype};
    if (!make_room(&outputs->size, copies, port->size, limit, err))
        return false;
    *shape = port->shape.rank == 0 && copies != 1 ? (pd_shape){1, {1}} : port->shape;
    if (copies != 1)
        shape->dims[0] *= (int64_t)copies;
    pd_tensor_list_add(&outputs->list, port->dtype, shape);
    return true;
}

static bool lay_out_state(pd_outputs *outputs, pd_inputs *inputs, const pd_plan_info *plan, size_t pair, size_t limit,
                          pd_error *err)
{
    size_t input = inputs->ports.state_inputs[pair], output = inputs->ports.state_outputs[pair];
    const pd_plan_port *from = &plan->outputs[output], *to = &plan->inputs[input];
    const char *output_name = inputs->ports.all->outputs[output].name;

    if (from->is_shared)
        return pd_fail(err, PD_BAD_SETTING, "output \"%s\" is a constant, so it cannot be state", output_name);

    /* Exporters add and drop axes of 1 between a cell's input and its output. */
    if (pd_shape_count(&from->shape) != pd_shape_count(&to->shape))
        return pd_fail(err, PD_BAD_INPUT,
                       "state output \"%s\" comes out as %s, and its input \"%s\" takes %s; check the pairing, and "
                       "the episode's rows",
                       output_name, pd_shape_format(&from->shape).text, inputs->ports.all->inputs[input].name,
                       pd_shape_format(&to->shape).text);
    inputs->routes[input] = outputs->routes[output] =
        (pd_route){.offset = outputs->state_size, .dtype = from->dtype, .is_state = true};
    outputs->state_layout =
        pd_hash(to->shape.dims, to->shape.rank * sizeof *to->shape.dims, outputs->state_layout + from->dtype);
    return make_room(&outputs->state_size, inputs->rows, from->size, limit, err);
}

bool pd_outputs_lay_out(pd_outputs *outputs, pd_inputs *inputs, const pd_plan_info *plan, size_t samples, size_t limit,
                        pd_error *err)
{
    outputs->list.count = outputs->size = outputs->state_size = 0;
    outputs->state_layout = inputs->rows;
    for (size_t i = 0; i < plan->output_count; i++)
        if (!inputs->ports.is_state_output[i] && !lay_out_reply(outputs, i, &plan->outputs[i], samples, limit, err))
            return false;
    for (size_t pair = 0; pair < inputs->ports.state_count; pair++)
        if (!lay_out_state(outputs, inputs, plan, pair, limit, err))
            return false;
    return true;
}
