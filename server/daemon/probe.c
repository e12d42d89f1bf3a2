#include "daemon/probe.h"

#include <math.h>

#include "common/arena.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "engine/plan.h"
#include "proto/message.h"

#define TOLERANCE 1e-3 /* of an output's largest magnitude */
#define FLOOR 1e-5
#define PROBE_MEMORY PD_GIB

static bool read_value(const Pd__Wire__Value *value, pd_tensor *tensor, pd_error *err)
{
    size_t size;

    if (!value->tensor)
        return pd_fail(err, PD_BAD_INPUT, "a value has no type or shape");
    *tensor = (pd_tensor){.dtype = (pd_dtype)value->tensor->dtype, .data = value->data.data};
    return pd_tensor_from_wire(value->tensor, &tensor->shape, &size, err) &&
           (size == value->data.len ||
            pd_fail(err, PD_BAD_INPUT, "a value has %zu bytes, and its shape needs %zu", value->data.len, size));
}

static const double *widen(const void *data, pd_dtype dtype, size_t count, pd_arena *arena, pd_error *err)
{
    double *values = pd_arena_alloc(arena, count, sizeof *values, err);

    return values && pd_convert(values, PD_FLOAT64, data, dtype, count, err) ? values : NULL;
}

static bool compare(const double got[], const double wanted[], size_t count, pd_error *err)
{
    double largest = 0;

    for (size_t i = 0; i < count; i++)
        largest = isfinite(wanted[i]) ? fmax(largest, fabs(wanted[i])) : largest;
    for (size_t i = 0; i < count; i++)
        if (got[i] != wanted[i] && !(fabs(got[i] - wanted[i]) <= TOLERANCE * largest + FLOOR))
            return pd_fail(err, PD_BAD_MODEL, "element %zu comes out as %g, and the probe expects %g", i, got[i],
                           wanted[i]);
    return true;
}

static bool check_output(const pd_plan *plan, const pd_run *run, size_t output, const Pd__Wire__Value *value,
                         pd_arena *arena, pd_error *err)
{
    const pd_plan_port *port = &pd_plan_describe(plan)->outputs[output];
    size_t count = pd_shape_count(&port->shape) * (port->is_shared ? 1 : run->samples);
    pd_tensor expected;

    if (!read_value(value, &expected, err))
        return false;
    if (pd_shape_count(&expected.shape) != count)
        return pd_fail(err, PD_BAD_MODEL, "it has %zu elements, and the probe expects %s", count,
                       pd_shape_format(&expected.shape).text);

    const double *got = widen(pd_plan_output(plan, run, output), port->dtype, count, arena, err);
    const double *wanted = widen(expected.data, expected.dtype, count, arena, err);
    return got && wanted && compare(got, wanted, count, err);
}

static bool run_plan(const pd_plan *plan, const pd_tensor inputs[], pd_run *run, pd_arena *arena, pd_error *err)
{
    const pd_plan_info *info = pd_plan_describe(plan);

    if (run->samples == 0 || run->samples > PROBE_MEMORY / PD_MAX(info->sample_size, 1))
        return pd_fail(err, PD_BAD_INPUT, "it has no rows, or too many");
    run->arena = pd_arena_alloc(arena, PD_CACHE_LINE + info->fixed_size + run->samples * info->sample_size, 1, err);
    run->draws = pd_arena_alloc(arena, run->samples, sizeof *run->draws, err);
    if (!run->arena || !run->draws)
        return false;
    for (size_t i = 0; i < info->input_count; i++)
        if (!pd_convert(pd_plan_input(plan, run, i), info->inputs[i].dtype, inputs[i].data, inputs[i].dtype,
                        pd_shape_count(&inputs[i].shape), err))
            return false;
    return pd_plan_run(plan, run, err);
}

static bool run_and_check(pd_network *network, const Pd__Wire__Update *update, const pd_tensor inputs[],
                          const pd_shape shapes[], pd_error *err)
{
    pd_plan *plan = pd_plan_compile(network, shapes, err);
    pd_arena arena = {0};
    pd_run run = {0};
    bool ok = plan && pd_plan_fits(plan, shapes, &run.samples) && run_plan(plan, inputs, &run, &arena, err);

    for (size_t i = 0; ok && i < update->n_probe_outputs; i++) {
        ok = check_output(plan, &run, i, update->probe_outputs[i], &arena, err);
        if (!ok)
            pd_error_prefix(err, "output \"%s\"", pd_network_signature(network)->outputs[i].name);
    }
    pd_arena_free(&arena);
    pd_plan_free(plan);
    return ok;
}

static bool probe(pd_network *network, const Pd__Wire__Update *update, pd_error *err)
{
    const pd_signature *signature = pd_network_signature(network);
    pd_tensor inputs[PD_MAX_PORTS] = {0};
    pd_shape shapes[PD_MAX_PORTS];

    if (update->n_probe_inputs != signature->input_count || update->n_probe_outputs != signature->output_count)
        return pd_fail(err, PD_BAD_INPUT, "it has %zu inputs and %zu outputs, and the network %zu and %zu",
                       update->n_probe_inputs, update->n_probe_outputs, signature->input_count,
                       signature->output_count);
    for (size_t i = 0; i < signature->input_count; i++) {
        if (!read_value(update->probe_inputs[i], &inputs[i], err))
            return false;
        shapes[i] = inputs[i].shape;
    }
    return pd_network_check_shapes(network, shapes, err) && run_and_check(network, update, inputs, shapes, err);
}

bool pd_probe(pd_network *network, const Pd__Wire__Update *update, pd_error *err)
{
    if (probe(network, update, err))
        return true;
    pd_error_prefix(err, "the probe failed");
    return false;
}
