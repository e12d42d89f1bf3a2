#include "api/inputs.h"

#include "common/tensor.h"

static bool fail_expecting(const pd_signature *signature, pd_error *err)
{
    pd_error_append(err, "; the model takes %zu:", signature->input_count);
    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];
        pd_error_append(err, "%s \"%s\" %s %s", i ? "," : "", port->name, pd_dtype_name(port->dtype),
                        port->any_rank ? "of any shape" : pd_shape_format(&port->shape).text);
    }
    return false;
}

static bool find_port(const pd_signature *signature, const Pd__Wire__Predict *predict, size_t given, size_t *port,
                      pd_error *err)
{
    const char *name = predict->inputs[given]->name;

    if (!*name != !*predict->inputs[0]->name)
        return pd_fail(err, PD_BAD_INPUT, "some inputs have a name and some have none");
    for (*port = 0; *port < signature->input_count; ++*port)
        if (*name ? strcmp(signature->inputs[*port].name, name) == 0 : *port == given)
            return true;
    pd_fail(err, PD_BAD_INPUT, "no input is named \"%.100s\"", name);
    return fail_expecting(signature, err);
}

static bool pair_state(pd_inputs *inputs, const Pd__Wire__Episode *episode, const pd_model_version *version,
                       const pd_signature *signature, pd_error *err)
{
    if (!episode && version->state_count > 0)
        return pd_fail(err, PD_BAD_EPISODE, "it keeps state from step to step, so call it in an episode");
    if (episode && episode->n_state > 0 && version->state_count > 0)
        return pd_fail(err, PD_BAD_SETTING, "it pairs its own state, so the episode must not");
    if (episode && episode->n_state == 0 && version->state_count == 0)
        return pd_fail(
            err, PD_BAD_EPISODE,
            "it has no state for an episode to keep; pair its state inputs and outputs, or in Keras use stateful=True");
    inputs->rows = episode ? PD_MAX(episode->rows, 1) : 1;
    if (episode && episode->n_state > 0)
        return pd_ports_pair(&inputs->ports, signature, episode->state, episode->n_state, err);
    return pd_ports_pair(&inputs->ports, signature, version->state, version->state_count, err);
}

static bool read_input(pd_inputs *inputs, size_t place, const Pd__Wire__Tensor *tensor, pd_error *err)
{
    pd_shape *shape = &inputs->shapes[place];
    size_t size;

    if (!pd_tensor_from_wire(tensor, shape, &size, err))
        return false;
    if (size > PD_FRAME_MAX)
        return pd_fail(err, PD_BAD_INPUT, "it is larger than any frame");
    if (inputs->rows > 1) {
        if (shape->rank == 0 || shape->dims[0] != (int64_t)inputs->rows)
            return pd_fail(err, PD_BAD_INPUT, "its shape is %s, and the episode has %zu rows",
                           pd_shape_format(shape).text, inputs->rows);
        shape->dims[0] = 1;
    }
    inputs->routes[place] = (pd_route){.offset = inputs->size, .dtype = (pd_dtype)tensor->dtype};
    inputs->size += size;
    return true;
}

static bool read_given(pd_inputs *inputs, const Pd__Wire__Predict *predict, pd_error *err)
{
    const pd_signature *visible = &inputs->ports.visible;
    bool is_given[PD_MAX_PORTS] = {false};

    if (predict->n_inputs != visible->input_count) {
        pd_fail(err, PD_BAD_INPUT, "the request has %zu input%s", predict->n_inputs, predict->n_inputs == 1 ? "" : "s");
        return fail_expecting(visible, err);
    }
    inputs->size = 0;
    for (size_t given = 0, port; given < predict->n_inputs; given++) {
        if (!find_port(visible, predict, given, &port, err))
            return false;
        if (is_given[port])
            return pd_fail(err, PD_BAD_INPUT, "input \"%s\" is given twice", visible->inputs[port].name);
        if (!read_input(inputs, inputs->ports.input_places[port], predict->inputs[given], err)) {
            pd_error_prefix(err, "input \"%s\"", visible->inputs[port].name);
            return false;
        }
        is_given[port] = true;
    }
    return true;
}

bool pd_inputs_read(pd_inputs *inputs, const Pd__Wire__Predict *predict, const pd_model_version *version,
                    const pd_variant *variant, pd_error *err)
{
    const pd_signature *signature = pd_network_signature(variant->network);

    if (!pair_state(inputs, predict->episode, version, signature, err) || !read_given(inputs, predict, err))
        return false;
    for (size_t pair = 0; pair < inputs->ports.state_count; pair++) {
        size_t place = inputs->ports.state_inputs[pair];
        inputs->shapes[place] = pd_state_shape(&signature->inputs[place]);
    }
    return pd_network_check_shapes(variant->network, inputs->shapes, err);
}
