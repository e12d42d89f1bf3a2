#include "serve/state.h"

#include <stdlib.h>
#include <string.h>

static bool claim_port(const char *kind, const pd_port ports[], size_t count, const char *name, bool is_claimed[],
                       size_t *place, pd_error *err)
{
    for (*place = 0; *place < count; ++*place) {
        if (strcmp(ports[*place].name, name) != 0)
            continue;
        if (is_claimed[*place])
            return pd_fail(err, PD_BAD_SETTING, "%s \"%s\" is paired as state twice", kind, name);
        is_claimed[*place] = true;
        return true;
    }
    pd_fail(err, PD_BAD_SETTING, "no %s is named \"%.100s\", so it cannot be state; the %ss are", kind, name, kind);
    for (size_t i = 0; i < count; i++)
        pd_error_append(err, "%s \"%s\"", i ? "," : "", ports[i].name);
    return false;
}

static bool add_pair(pd_ports *ports, const Pd__Wire__StatePair *pair, pd_error *err)
{
    const pd_signature *all = ports->all;
    size_t input, output;

    if (!claim_port("input", all->inputs, all->input_count, pair->input, ports->is_state_input, &input, err) ||
        !claim_port("output", all->outputs, all->output_count, pair->output, ports->is_state_output, &output, err))
        return false;
    if (all->inputs[input].any_rank)
        return pd_fail(err, PD_BAD_SETTING, "state input \"%s\" declares no shape", pair->input);

    /* In the order of the inputs, so that listing the pairs differently does not move a live state. */
    size_t place = ports->state_count++;
    for (; place > 0 && ports->state_inputs[place - 1] > input; place--) {
        ports->state_inputs[place] = ports->state_inputs[place - 1];
        ports->state_outputs[place] = ports->state_outputs[place - 1];
    }
    ports->state_inputs[place] = input;
    ports->state_outputs[place] = output;
    return true;
}

bool pd_ports_pair(pd_ports *ports, const pd_signature *signature, Pd__Wire__StatePair *const pairs[], size_t count,
                   pd_error *err)
{
    pd_signature *visible = &ports->visible;

    ports->all = signature;
    ports->state_count = 0;
    memset(ports->is_state_input, 0, sizeof ports->is_state_input);
    memset(ports->is_state_output, 0, sizeof ports->is_state_output);
    for (size_t i = 0; i < count; i++)
        if (!add_pair(ports, pairs[i], err))
            return false;

    *visible = (pd_signature){.inputs = ports->visible_inputs, .outputs = ports->visible_outputs};
    for (size_t i = 0; i < signature->input_count; i++) {
        if (!ports->is_state_input[i]) {
            ports->input_places[visible->input_count] = i;
            ports->visible_inputs[visible->input_count++] = signature->inputs[i];
        }
    }
    for (size_t i = 0; i < signature->output_count; i++)
        if (!ports->is_state_output[i])
            ports->visible_outputs[visible->output_count++] = signature->outputs[i];
    return true;
}

pd_shape pd_state_shape(const pd_port *input)
{
    pd_shape shape = input->shape;

    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == PD_FREE)
            shape.dims[axis] = 1;
    return shape;
}

/* Reads "INPUT:OUTPUT", two indices, and the comma after it. */
static bool read_pair(const char **text, const pd_signature *signature, Pd__Wire__StatePair *pair)
{
    char *end;
    size_t input = strtoul(*text, &end, 10);
    size_t output = *end == ':' ? strtoul(end + 1, &end, 10) : SIZE_MAX;

    if (input >= signature->input_count || output >= signature->output_count || (*end && *end != ','))
        return false;
    *text = end + (*end == ',');
    pd__wire__state_pair__init(pair);
    pair->input = (char *)signature->inputs[input].name;
    pair->output = (char *)signature->outputs[output].name;
    return true;
}

bool pd_state_of_file(const pd_network *network, pd_arena *arena, Pd__Wire__StatePair ***pairs, size_t *count,
                      pd_error *err)
{
    const char *text = pd_network_metadata(network, "predictd.state");

    *count = 0;
    if (!text)
        return true;

    Pd__Wire__StatePair *messages = pd_arena_alloc(arena, PD_MAX_PORTS, sizeof *messages, err);
    *pairs = pd_arena_alloc(arena, PD_MAX_PORTS, sizeof **pairs, err);
    if (!messages || !*pairs)
        return false;
    for (; *text; ++*count) {
        if (*count == PD_MAX_PORTS || !read_pair(&text, pd_network_signature(network), &messages[*count]))
            return pd_fail(err, PD_BAD_MODEL, "its metadata \"predictd.state\" does not pair its inputs and outputs");
        (*pairs)[*count] = &messages[*count];
    }
    return true;
}
