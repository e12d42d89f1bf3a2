#include "client/ctl/local_model.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/limit_options.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "common/choice.h"
#include "common/tensor.h"
#include "import/read.h"

enum { OPTION_SHAPE = 's', OPTION_MATH = 256, OPTION_ISA, OPTION_ASSUME_ROWS };

size_t pd_parse_sizes(const char *text, const char *separators, int64_t sizes[], size_t room)
{
    size_t count = 0;

    for (char *end; *(text += strspn(text, separators)); text = end) {
        if (count == room || !isdigit((unsigned char)*text))
            return 0;
        sizes[count] = strtoll(text, &end, 10);
        if (sizes[count] < 1 || sizes[count] > INT32_MAX)
            return 0;
        count++;
    }
    return count;
}

static int parse_choice(const char *option, const char *value, const char *const names[],
                        const struct argp_state *state)
{
    pd_error err;
    const int choice = pd_choose(value, names, &err);

    if (choice < 0)
        argp_error(state, "%s is \"%s\", %s", option, value, err.message);
    return choice;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    pd_local_settings *settings = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &settings->limits;
    else if (key == OPTION_SHAPE && settings->shape_count == PD_MAX_PORTS)
        argp_error(state, "a model has at most %d inputs", PD_MAX_PORTS);
    else if (key == OPTION_SHAPE)
        settings->shapes[settings->shape_count++] = value;
    else if (key == OPTION_MATH)
        settings->engine.math = parse_choice("--math", value, pd_math_names, state);
    else if (key == OPTION_ISA)
        settings->engine.isa = parse_choice("--isa", value, pd_isa_names, state);
    else if (key == OPTION_ASSUME_ROWS)
        settings->engine.assume_rows = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp pd_local_options = {
    (const struct argp_option[]){
        {"shape", OPTION_SHAPE, "[NAME=]SHAPE", 0, "An input's shape with its batch axis, such as 1x50x8; repeatable"},
        {"math", OPTION_MATH, "MODE", 0, "reproducible (the default) or blas"},
        {"isa", OPTION_ISA, "SET", 0, "The widest kernels to use: auto (the default), avx512, avx2 or portable"},
        {"assume-rows", OPTION_ASSUME_ROWS, NULL, 0, "Trust that the first axis counts independent rows"},
        {0},
    },
    parse_option,
    .children = (const struct argp_child[]){{&pd_model_limit_options, .header = "", .group = 1}, {0}},
};

pd_network *pd_local_load(const char *path, const pd_local_settings *settings, pd_error *err)
{
    const pd_engine_options options = pd_engine_limited(settings->engine, &settings->limits);
    pd_network *network = NULL;
    pd_flat_model flat = {0};

    if (pd_read_model_file(path, &settings->limits, &flat, err) && pd_engine_start(err))
        network = pd_network_load(&flat, &options, err);
    if (!network)
        pd_error_prefix(err, "%s", path);
    pd_arena_free(&flat.arena);
    return network;
}

static bool declared_shape(const pd_port *port, pd_shape *shape, pd_error *err)
{
    size_t size;

    *shape = port->shape;
    if (shape->rank > 0 && shape->dims[0] == PD_FREE)
        shape->dims[0] = 1;
    if (!port->any_rank && pd_tensor_size(port->dtype, shape, &size))
        return true;
    return pd_fail(err, PD_BAD_INPUT, "input \"%s\" has the open shape %s; choose one with --shape", port->name,
                   port->any_rank ? "[...]" : pd_shape_format(&port->shape).text);
}

static bool parse_shape(const char *text, pd_shape *shape, pd_error *err)
{
    shape->rank = pd_parse_sizes(text, "x,[]() ", shape->dims, PD_MAX_RANK);
    return shape->rank > 0 || strcmp(text, "[]") == 0 ||
           pd_fail(err, PD_BAD_SETTING, "--shape is \"%s\", expected up to %d sizes such as 1x50x8", text, PD_MAX_RANK);
}

bool pd_local_shapes(const pd_network *network, const pd_local_settings *settings, pd_shape shapes[], pd_error *err)
{
    const pd_signature *signature = pd_network_signature(network);
    const char *given[PD_MAX_PORTS];
    bool ok = pd_assign_arguments(settings->shapes, settings->shape_count, signature, given, err);

    if (!ok)
        pd_error_prefix(err, "--shape");
    for (size_t i = 0; ok && i < signature->input_count; i++)
        ok = given[i] ? parse_shape(given[i], &shapes[i], err) : declared_shape(&signature->inputs[i], &shapes[i], err);
    return ok;
}

pd_plan *pd_local_compile(pd_network *network, const pd_shape shapes[], pd_error *err)
{
    return pd_network_check_shapes(network, shapes, err) ? pd_plan_compile(network, shapes, err) : NULL;
}

void pd_put_request(json_object *object, const pd_network *network, const pd_shape shapes[])
{
    const pd_signature *signature = pd_network_signature(network);
    json_object *inputs = pd_put_list(object, "inputs");

    for (size_t i = 0; i < signature->input_count; i++)
        pd_append_port(inputs, &(pd_port){signature->inputs[i].name, signature->inputs[i].dtype, .shape = shapes[i]});
}

json_object *pd_append_step(json_object *list, const pd_step_info *step)
{
    json_object *object = pd_append_object(list);

    pd_put_text(object, "name", step->name);
    pd_put_text(object, "op", step->op);
    pd_put_text(object, "kernel", step->kernel);
    pd_put_shape(object, "shape", &step->shape);
    pd_put_count(object, "flops", step->flops);
    return object;
}
