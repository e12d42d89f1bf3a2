#include "tests/fuzz/model/exercise.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/hash.h"
#include "common/tensor.h"
#include "import/import.h"
#include "import/read.h"
#include "tests/fuzz/model/trial.h"
#include "tests/fuzz/require.h"

const pd_model_limits exercise_limits = {
    .max_import_mb = 8,
    .max_unpacked_mb = 2,
    .max_nodes = 2000,
    .max_nesting = 8,
    .max_model_mb = 1,
    .max_loop_trips = 40,
    .max_constants_ms = 1,
};

/* The importer reads stdin, and then opens no other file. */
void exercise_start(void)
{
    pd_error err;

    require(pd_engine_start(&err) && dup2(memfd_create("model", 0), STDIN_FILENO) >= 0);
}

static bool import_as_child(const void *data, size_t size, pd_bytes *onnx, pd_error *err)
{
    FILE *out = open_memstream((char **)&onnx->data, &onnx->size);

    require(out && ftruncate(STDIN_FILENO, (off_t)size) == 0 && pwrite(STDIN_FILENO, data, size, 0) == (ssize_t)size &&
            lseek(STDIN_FILENO, 0, SEEK_SET) == 0);

    const bool ok = pd_import(NULL, &exercise_limits, out, err);
    fclose(out);
    return ok;
}

/* What the daemon reads by itself must be what the import program would have given it. */
static bool import(const void *data, size_t size, pd_flat_model *flat, pd_error *err)
{
    pd_bytes packed = {0};
    bool ok = import_as_child(data, size, &packed, err);

    if (pd_read_plain_onnx((pd_bytes){(uint8_t *)data, size}, &exercise_limits, flat))
        require(ok && pd_flat_hash(flat->onnx) == pd_hash(packed.data, packed.size, 0));
    else
        ok = ok && pd_flat_unpack(packed, flat, err);
    free(packed.data);
    return ok;
}

static pd_engine_options choose_options(dice *d)
{
    pd_engine_options options = {0};

    options.isa = (pd_isa)roll(d, PD_ISA_PORTABLE + 1);
    options.math = one_in(d, 8) ? PD_MATH_BLAS : PD_MATH_REPRODUCIBLE;
    options.assume_rows = one_in(d, 16);
    return pd_engine_limited(options, &exercise_limits);
}

/* Gives the network that serves. */
static pd_network *apply_agent(pd_network *network, const exercise_options *chosen, pd_error *err)
{
    pd_flat_model flat = {0};

    if (!chosen->agent || !pd_agent_changes_graph(chosen->agent, chosen->sampling))
        return network;
    if (pd_agent_build(pd_network_model(network), chosen->agent, chosen->sampling, &flat, err))
        return pd_network_extend(network, &flat, err);
    pd_arena_free(&flat.arena);
    return NULL;
}

/* False for shapes that no request can carry. */
static bool choose_shapes(const pd_signature *signature, dice *d, pd_shape shapes[])
{
    const int64_t rows = one_in(d, 2) ? 1 : (int64_t)roll(d, 4), length = one_in(d, 2) ? 6 : roll_size(d);
    size_t size;

    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];

        shapes[i] = port->any_rank ? (pd_shape){roll(d, 5), {PD_FREE, PD_FREE, PD_FREE, PD_FREE}} : port->shape;
        for (size_t axis = 0; axis < shapes[i].rank; axis++)
            if (shapes[i].dims[axis] == PD_FREE)
                shapes[i].dims[axis] = axis == 0 ? rows : length;
        if (!pd_tensor_size(port->dtype, &shapes[i], &size))
            return false;
    }
    return true;
}

bool exercise_network(pd_network *network, const pd_engine_options *options, dice *d, pd_error *err)
{
    pd_shape shapes[PD_MAX_PORTS];
    size_t samples;

    if (!choose_shapes(pd_network_signature(network), d, shapes))
        return true;

    pd_plan *plan = pd_plan_compile(network, shapes, err);
    if (!plan)
        return false;
    require(pd_plan_fits(plan, shapes, &samples));
    try_plan(plan, options->math == PD_MATH_REPRODUCIBLE, d);
    pd_plan_free(plan);
    return true;
}

void exercise_outcome(bool ok, const pd_error *err)
{
    require(ok || (err->code != PD_OK && *err->message));
    if (getenv("PREDICTD_FUZZ_VERBOSE"))
        fprintf(stderr, "%s\n", ok ? "accepted" : err->message);
}

void exercise_file(const void *data, size_t size, const exercise_options *chosen)
{
    dice d = {chosen->seed};
    const pd_engine_options options = choose_options(&d);
    pd_flat_model flat = {0};
    pd_error err = {0};
    pd_network *network = import(data, size, &flat, &err) ? pd_network_load(&flat, &options, &err) : NULL;
    pd_network *policy = network ? apply_agent(network, chosen, &err) : NULL;

    exercise_outcome(policy && exercise_network(policy, &options, &d, &err), &err);
    pd_network_free(network);
    pd_arena_free(&flat.arena);
}
