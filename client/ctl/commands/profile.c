#include <math.h>
#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/local_model.h"
#include "client/ctl/profiler.h"
#include "client/ctl/save.h"
#include "client/ctl/table.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "client/ctl/trace.h"
#include "common/batch_axis.h"
#include "common/clock.h"
#include "common/convert.h"
#include "common/tensor.h"

#define MEMORY_LIMIT (8 * PD_GIB)

enum { OPTION_BATCH = 'b', OPTION_DURATION = 'd', OPTION_TRACE = 'o', MAX_BATCHES = 32 };

typedef struct {
    pd_local_settings model;
    int64_t batches[MAX_BATCHES];
    size_t batch_count;
    uint64_t duration_ns;
    const char *trace;
} settings;

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    settings *s = state->input;
    size_t added;

    switch (key) {
    case ARGP_KEY_INIT:
        s->duration_ns = PD_SECOND / 2;
        state->child_inputs[0] = &s->model;
        return 0;
    case OPTION_BATCH:
        added = pd_parse_sizes(value, ", ", s->batches + s->batch_count, MAX_BATCHES - s->batch_count);
        if (added == 0)
            argp_error(state, "--batch is \"%s\", expected up to %d sizes such as 1,8,64", value, MAX_BATCHES);
        s->batch_count += added;
        return 0;
    case OPTION_DURATION:
        s->duration_ns = pd_parse_seconds("--duration", value, state);
        return 0;
    case OPTION_TRACE:
        s->trace = value;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_profile(json_object *report)
{
    static const pd_column fields[] = {{"File", "file", PD_SHOW_TEXT}, {"Kernels", "kernels", PD_SHOW_TEXT}, {0}};
    static const pd_column batch_fields[] = {
        {"Inputs", "inputs", PD_SHOW_PORTS},
        {"Unprofiled", "unprofiled_us", PD_SHOW_MICROSECONDS},
        {"Sum of steps", "steps_us", PD_SHOW_MICROSECONDS},
        {"Runs", "runs", PD_SHOW_COUNT},
        {0},
    };
    static const pd_column step_columns[] = {
        {"LAYER", "name", PD_SHOW_TEXT},
        {"OPERATOR", "op", PD_SHOW_TEXT},
        {"KERNEL", "kernel", PD_SHOW_TEXT},
        {"TIME", "time_us", PD_SHOW_MICROSECONDS},
        {"SHARE", "percent", PD_SHOW_PERCENT},
        {"GFLOP/S", "gflops", PD_SHOW_REAL},
        {0},
    };
    json_object *batches = json_object_object_get(report, "batches");

    pd_print_fields(report, fields);
    for (size_t i = 0; i < json_object_array_length(batches); i++) {
        putchar('\n');
        pd_print_fields(json_object_array_get_idx(batches, i), batch_fields);
        putchar('\n');
        pd_print_table(json_object_array_get_idx(batches, i), "steps", step_columns);
    }
}

static void describe_timings(json_object *batch, const pd_plan *plan, const pd_timings *timings)
{
    const size_t step_count = pd_plan_step_count(plan);
    double sum_ns = 0;

    for (size_t i = 0; i < step_count; i++)
        sum_ns += (double)timings->step_ns[i];
    pd_put_count(batch, "runs", timings->runs);
    pd_put_real(batch, "unprofiled_us", (double)timings->whole_ns / PD_MICROSECOND);
    pd_put_real(batch, "steps_us", sum_ns / PD_MICROSECOND);

    json_object *steps = pd_put_list(batch, "steps");
    for (size_t i = 0; i < step_count; i++) {
        const pd_step_info *info = pd_plan_step(plan, i);
        json_object *step = pd_append_step(steps, info);
        const double time_ns = (double)timings->step_ns[i], flops = (double)info->flops * (double)timings->samples;

        pd_put_real(step, "time_us", time_ns / PD_MICROSECOND);
        pd_put_real(step, "percent", 100 * time_ns / sum_ns);
        pd_put_real(step, "gflops", flops > 0 ? flops / time_ns : NAN);
    }
}

/* Dense, since kernels skip zeros. Wider integers are usually indices, and only 0 is sure to be a valid one. */
static double made_up_element(pd_dtype dtype)
{
    if (pd_dtype_is_float(dtype))
        return 2 * drand48() - 1;
    return dtype == PD_UINT8 ? (double)(1 + lrand48() % UINT8_MAX) : dtype == PD_BOOL;
}

/* Gives a tensor elements of its port's type: its own converted or, if it has none, made-up ones. */
static bool complete(pd_tensor *tensor, pd_dtype dtype, pd_arena *arena, pd_error *err)
{
    const size_t count = pd_shape_count(&tensor->shape), size = pd_dtype_size(dtype);
    uint8_t *data = pd_arena_alloc(arena, count, size, err);
    bool ok = data && (!tensor->data || pd_convert(data, dtype, tensor->data, tensor->dtype, count, err));

    for (size_t i = 0; ok && !tensor->data && i < count; i++)
        ok = pd_convert(data + i * size, dtype, &(double){made_up_element(dtype)}, PD_FLOAT64, 1, err);
    *tensor = (pd_tensor){dtype, tensor->shape, data};
    return ok;
}

/* Sets each batch axis to *rows or, if that is 0, sets *rows to the first of them. */
static bool apply_batch(const pd_signature *signature, int64_t *rows, pd_tensor inputs[], pd_error *err)
{
    const int64_t wanted = *rows;

    *rows = 1;
    for (size_t i = signature->input_count; i-- > 0;) {
        if (!pd_has_batch_axis(&signature->inputs[i]) || inputs[i].shape.rank == 0)
            continue;
        if (wanted)
            inputs[i].shape.dims[0] = wanted;
        *rows = inputs[i].shape.dims[0];
    }
    return !wanted || *rows == wanted || pd_fail(err, PD_BAD_INPUT, "the model has no batch axis; leave out --batch");
}

static bool choose_inputs(const pd_invocation *call, const pd_network *network, pd_given_inputs *inputs, pd_error *err)
{
    const pd_signature *signature = pd_network_signature(network);
    pd_shape shapes[PD_MAX_PORTS];

    if (call->argument_count > 1)
        return pd_given_inputs_read(inputs, call->arguments + 1, call->argument_count - 1, signature, err);
    if (!pd_local_shapes(network, &((const settings *)call->settings)->model, shapes, err))
        return false;
    for (size_t i = 0; i < signature->input_count; i++)
        inputs->tensors[i] = (pd_tensor){.shape = shapes[i]};
    return true;
}

static bool profile_inputs(pd_network *network, pd_tensor inputs[], uint64_t duration_ns, pd_arena *arena,
                           json_object *batch, pd_error *err)
{
    const pd_signature *signature = pd_network_signature(network);
    const size_t count = signature->input_count;
    pd_shape shapes[PD_MAX_PORTS];
    pd_timings timings;

    for (size_t i = 0; i < count; i++)
        shapes[i] = inputs[i].shape;
    pd_put_request(batch, network, shapes);

    pd_plan *plan = pd_local_compile(network, shapes, err);
    bool ok = plan != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = complete(&inputs[i], signature->inputs[i].dtype, arena, err);
    ok = ok && pd_time_plan(plan, inputs, duration_ns, arena, &timings, err);
    if (ok)
        describe_timings(batch, plan, &timings);
    pd_plan_free(plan);
    return ok;
}

static bool profile_batch(const pd_invocation *call, pd_network *network, int64_t rows, json_object *batch,
                          pd_error *err)
{
    const settings *s = call->settings;
    pd_arena arena = {.limit = MEMORY_LIMIT};
    pd_given_inputs inputs = {0};
    bool ok = choose_inputs(call, network, &inputs, err) &&
              apply_batch(pd_network_signature(network), &rows, inputs.tensors, err);

    pd_put_count(batch, "batch", (uint64_t)rows);
    ok = ok && profile_inputs(network, inputs.tensors, s->duration_ns, &arena, batch, err);
    pd_given_inputs_free(&inputs);
    pd_arena_free(&arena);
    return ok;
}

static bool check_usage(const pd_invocation *call, pd_error *err)
{
    const settings *s = call->settings;

    if (call->argument_count > 1 && (s->batch_count > 0 || s->model.shape_count > 0))
        return pd_fail(err, PD_BAD_SETTING, "an INPUT has its own shape; leave out --batch and --shape");
    return pd_save_spares(s->trace, call->arguments, call->argument_count, err);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const settings *s = call->settings;
    pd_network *network = check_usage(call, err) ? pd_local_load(call->arguments[0], &s->model, err) : NULL;
    bool ok = true;

    if (!network)
        return false;

    json_object *report = pd_report_new();
    pd_put_text(report, "file", call->arguments[0]);
    pd_put_text(report, "kernels", pd_engine_describe(s->model.engine.isa));

    json_object *batches = pd_put_list(report, "batches");
    for (size_t i = 0; ok && i < PD_MAX(s->batch_count, 1); i++)
        ok = profile_batch(call, network, s->batches[i], pd_append_object(batches), err);
    pd_network_free(network);

    ok = ok && (!s->trace || pd_trace_save(s->trace, report, err));
    if (ok)
        pd_report_finish(report, call->json, print_profile);
    else
        json_object_put(report);
    return ok;
}

static const struct argp options = {
    (const struct argp_option[]){
        {"batch", OPTION_BATCH, "SIZES", 0, "Rows in a request, such as 1,8,64 (default: 1)"},
        {"duration", OPTION_DURATION, "SECONDS", 0, "The most time to spend on each batch size (default: 0.5)"},
        {"trace", OPTION_TRACE, "OUT.json", 0, "Also save a trace for Perfetto or chrome://tracing"},
        {0},
    },
    parse_option,
    .children = (const struct argp_child[]){{&pd_local_options}, {0}},
};

const pd_command pd_profile_command = {
    .name = "profile",
    .summary = "Time each layer of a model file",
    .usage = "FILE [[NAME=]INPUT...]",
    .help = "Time each step of an ONNX or Keras file, on one thread. Needs no daemon.\v"
            "Inputs are dense and random unless you give your own, as for `predict'. A time is the mean of the faster "
            "half of the runs. \"Unprofiled\" is the whole model's, with no clock between its steps.",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .has_json = true,
    .options = &options,
    .settings_size = sizeof(settings),
    .run = run,
};
