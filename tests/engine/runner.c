/* Lets runner.py drive the engine through a pipe, in any build.
 *
 * Both sides write 64-bit words, and blobs that start with their size. Each
 * answer starts with a pd_code, and then has a message if that is not PD_OK. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "engine/op_table.h"
#include "engine/plan.h"
#include "import/read.h"

enum { LOAD, COMPILE, RUN, TIME, LIST_OPERATORS };
enum { FROM_FLAT_ONNX, FROM_BYTES, FROM_PATH };

static pd_network *network;
static pd_plan *plan;
static pd_run run;
static pd_bytes inputs[PD_MAX_PORTS]; /* of the last run, in the plan's types */
static size_t pauses;

static void *checked(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static uint64_t get(void)
{
    uint64_t word;

    if (fread(&word, sizeof word, 1, stdin) != 1)
        abort();
    return word;
}

static pd_bytes get_blob(void)
{
    size_t size = get();
    pd_bytes blob = {checked(calloc(size + 1, 1)), size};

    if (fread(blob.data, 1, size, stdin) != size)
        abort();
    return blob;
}

static void put(uint64_t word)
{
    fwrite(&word, sizeof word, 1, stdout);
}

static void put_blob(const void *data, size_t size)
{
    put(size);
    fwrite(data, 1, size, stdout);
}

static void put_text(const char *text)
{
    put_blob(text ? text : "", text ? strlen(text) : 0);
}

static void put_shape(const pd_shape *shape)
{
    put_blob(shape->dims, shape->rank * sizeof *shape->dims);
}

static void forget_plan(void)
{
    pd_plan_free(plan);
    plan = NULL;
}

static bool load(pd_error *err)
{
    pd_engine_options options = {0};

    options.isa = (pd_isa)get();
    options.math = (pd_math)get();
    options.assume_rows = get();
    options.memory_limit = get();
    options.loop_limit = get();

    uint64_t from = get();
    pd_bytes given = get_blob();
    pd_flat_model flat = {0};
    bool ok = from == FROM_FLAT_ONNX ? pd_flat_unpack(given, &flat, err)
              : from == FROM_BYTES   ? pd_read_model_bytes(given, &pd_default_model_limits, &flat, err)
                                   : pd_read_model_file((const char *)given.data, &pd_default_model_limits, &flat, err);

    forget_plan();
    pd_network_free(network);

    uint64_t start = pd_now_ns();
    network = ok ? pd_network_load(&flat, &options, err) : NULL;
    if (network) {
        put(PD_OK);
        put(pd_now_ns() - start);
    }
    pd_arena_free(&flat.arena);
    free(given.data);
    return network != NULL;
}

static void put_plan(size_t samples)
{
    const pd_plan_info *info = pd_plan_describe(plan);

    put(samples);
    put(pd_network_size(network));
    put(info->sample_size);
    put(info->is_random);
    put_text(info->why_whole);
    put(info->output_count);
    for (size_t i = 0; i < info->output_count; i++) {
        put(info->outputs[i].dtype);
        put_shape(&info->outputs[i].shape);
        put(info->outputs[i].is_shared);
    }
    put(pd_plan_step_count(plan));
    for (size_t i = 0; i < pd_plan_step_count(plan); i++) {
        put_text(pd_plan_step(plan, i)->name);
        put_text(pd_plan_step(plan, i)->op);
        put_text(pd_plan_step(plan, i)->kernel);
        put_shape(&pd_plan_step(plan, i)->shape);
        put(pd_plan_step(plan, i)->flops);
    }
}

static bool compile(pd_error *err)
{
    pd_shape shapes[PD_MAX_PORTS] = {0};
    size_t count = get(), samples;

    for (size_t i = 0; i < count; i++) {
        shapes[i].rank = get();
        for (size_t axis = 0; axis < shapes[i].rank; axis++)
            shapes[i].dims[axis] = (int64_t)get();
    }
    if (count != pd_network_signature(network)->input_count)
        return pd_fail(err, PD_BAD_INPUT, "the test gave %zu inputs, which is not the model's number", count);
    forget_plan();

    uint64_t start = pd_now_ns();
    plan = pd_plan_compile(network, shapes, err);
    if (!plan)
        return false;
    if (!pd_plan_fits(plan, shapes, &samples))
        abort();
    put(PD_OK);
    put(pd_now_ns() - start);
    put_plan(samples);
    return true;
}

static void count_pause(void *context)
{
    pauses++;
}

/* The arena has no slack, so that a sanitizer sees an overrun, and is full of NaN. */
static void make_run(size_t samples, uint64_t seed)
{
    const pd_plan_info *info = pd_plan_describe(plan);
    size_t size = PD_MAX(info->fixed_size + samples * info->sample_size, PD_CACHE_LINE);
    pd_draw *draws = checked(calloc(samples, sizeof *draws));

    for (size_t i = 0; i < samples; i++)
        draws[i] = (pd_draw){.seed = seed, .row = i};
    free(run.arena);
    free((void *)run.draws);
    run = (pd_run){memset(checked(aligned_alloc(PD_CACHE_LINE, size)), 0xff, size), samples, draws, count_pause};
    pauses = 0;
}

static bool get_inputs(pd_error *err)
{
    const pd_plan_info *info = pd_plan_describe(plan);
    bool ok = true;

    for (size_t i = 0; i < info->input_count; i++) {
        pd_dtype dtype = (pd_dtype)get();
        pd_bytes given = get_blob();

        free(inputs[i].data);
        inputs[i].size = info->inputs[i].size * run.samples;
        inputs[i].data = checked(malloc(inputs[i].size + 1));
        ok = ok && pd_convert(inputs[i].data, info->inputs[i].dtype, given.data, dtype,
                              pd_shape_count(&info->inputs[i].shape) * run.samples, err);
        free(given.data);
    }
    return ok;
}

static void fill_inputs(void)
{
    for (size_t i = 0; i < pd_plan_describe(plan)->input_count; i++)
        memcpy(pd_plan_input(plan, &run, i), inputs[i].data, inputs[i].size);
}

static bool run_plan(pd_error *err)
{
    const pd_plan_info *info = pd_plan_describe(plan);
    size_t samples = get();

    make_run(samples, get());
    if (!get_inputs(err))
        return false;
    fill_inputs();
    if (!pd_plan_run(plan, &run, err))
        return false;
    put(PD_OK);
    put(pauses);
    for (size_t i = 0; i < info->output_count; i++)
        put_blob(pd_plan_output(plan, &run, i), info->outputs[i].size * (info->outputs[i].is_shared ? 1 : samples));
    return true;
}

/* Repeats the last run, whole and then step by step, and gives the total times. */
static bool time_plan(pd_error *err)
{
    size_t repeats = get(), step_count = pd_plan_step_count(plan);
    uint64_t *step_ns = checked(calloc(step_count + 1, sizeof *step_ns)), start = pd_now_ns();

    for (size_t i = 0; i < repeats; i++) {
        fill_inputs();
        pd_plan_run(plan, &run, err);
    }
    put(PD_OK);
    put(pd_now_ns() - start);
    for (size_t i = 0; i < repeats; i++) {
        fill_inputs();
        for (size_t step = 0; step < step_count; step++) {
            start = pd_now_ns();
            pd_plan_run_step(plan, &run, step, err);
            step_ns[step] += pd_now_ns() - start;
        }
    }
    put_blob(step_ns, step_count * sizeof *step_ns);
    free(step_ns);
    return true;
}

static bool list_operators(pd_error *err)
{
    size_t count;
    const pd_op *const *ops = pd_op_list(&count);

    put(PD_OK);
    put(count);
    for (size_t i = 0; i < count; i++) {
        put_text(ops[i]->name);
        put_text(ops[i]->domain);
        put_text(ops[i]->note);
        put(!(ops[i]->flags & PD_OP_INTERNAL));
    }
    return true;
}

int main(void)
{
    static bool (*const commands[])(pd_error *) = {
        [LOAD] = load, [COMPILE] = compile, [RUN] = run_plan, [TIME] = time_plan, [LIST_OPERATORS] = list_operators};
    pd_error err;

    if (!pd_engine_start(&err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (uint64_t command; fread(&command, sizeof command, 1, stdin) == 1; fflush(stdout)) {
        if (!commands[command](&err)) {
            put(err.code);
            put_text(err.message);
        }
    }
    forget_plan();
    pd_network_free(network);
    return 0;
}
