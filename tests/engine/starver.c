/* engine-starver MODEL [UPDATE]: loads flat ONNX, applies an Update to it and runs it, again and again, while one
 * allocation after another fails. Each attempt must give the right answer or say that memory ran out.
 *
 * The linker sends our code's allocations here, and that includes each piece of an arena. Prints their number. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/hash.h"
#include "daemon/update.h"

static size_t allocations, doomed; /* the first is number 1 */

static bool fails(void)
{
    return ++allocations == doomed;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, arguments, failure)      \
    type __real_##name parameters;                            \
    type __wrap_##name parameters;                            \
    type __wrap_##name parameters                             \
    {                                                         \
        return fails() ? (failure) : __real_##name arguments; \
    }

static void *no_memory(pd_error *err)
{
    pd_fail_memory(err);
    return NULL;
}

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, pd_bulk_alloc, (size_t size), (size), NULL)
WRAP(void *, pd_bulk_reserve, (size_t size), (size), NULL)
WRAP(void *, pd_arena_alloc, (pd_arena * arena, size_t count, size_t size, pd_error *err), (arena, count, size, err),
     no_memory(err))
WRAP(void *, pd_arena_take, (pd_arena * arena, size_t size, pd_error *err), (arena, size, err), no_memory(err))
WRAP(void *, pd_arena_copy, (pd_arena * arena, const void *data, size_t size, pd_error *err), (arena, data, size, err),
     no_memory(err))
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses) */

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "with allocation %zu failing: %s\n", doomed, otherwise);
    abort();
}

/* A hash of the outputs for inputs that suit any type, and are valid as indices. */
static uint64_t answer_of(const pd_plan *plan)
{
    const pd_plan_info *info = pd_plan_describe(plan);
    pd_run run = {aligned_alloc(PD_CACHE_LINE, PD_CACHE_LINE + info->fixed_size + info->sample_size), 1, &(pd_draw){0}};
    uint64_t hash = 0;
    pd_error err;

    for (size_t i = 0; i < info->input_count; i++)
        memset(pd_plan_input(plan, &run, i),
               info->inputs[i].dtype == PD_FLOAT32 ? 0x3f : info->inputs[i].dtype == PD_BOOL, info->inputs[i].size);
    for (size_t i = pd_plan_run(plan, &run, &err) ? info->output_count : 0; i-- > 0;)
        hash = pd_hash(pd_plan_output(plan, &run, i), info->outputs[i].size, hash);
    free(run.arena);
    return hash;
}

/* A variant outlives a failure to compile it, so that must leave no trace. */
static bool sample(pd_model_version *version, uint64_t *answer, pd_error *err)
{
    static uint8_t masked[] = {0x10, 0x01}; /* a packed Sampling */
    const pd_bytes sampling = {masked, version->agent->head->n_log_std ? 0 : sizeof masked};
    const pd_variant *variant = pd_model_version_build_variant(version, sampling, err);
    pd_shape shapes[PD_MAX_PORTS];

    if (!variant || !pd_network_sample_shapes(variant->network, shapes))
        return variant != NULL;

    pd_plan *plan = pd_model_version_compile(version, variant, shapes, err);
    plan = plan ? plan : pd_model_version_compile(version, variant, shapes, err);
    require(plan, err->message);
    *answer ^= answer_of(plan);
    pd_plan_free(plan);
    return true;
}

static bool attempt(pd_bytes onnx, pd_bytes update, uint64_t *answer, pd_error *err)
{
    pd_flat_model flat = {0};
    pd_model_version *first =
        pd_flat_unpack(onnx, &flat, err) ? pd_model_version_make(&flat, &(pd_version_source){0}, err) : NULL;
    pd_model_version *version = first;

    pd_arena_free(&flat.arena);
    if (first && update.size)
        version = pd_update_apply((pd_span){update.data, update.size}, &(pd_version_source){.predecessor = first},
                                  &pd_default_model_limits, err);
    *answer = version && version->prepared_count ? answer_of(version->prepared[0].plan) : 0;

    const bool ok = version && (!version->agent->head || sample(version, answer, err));
    if (version != first)
        pd_model_version_release(version);
    pd_model_version_release(first);
    return ok;
}

int main(int argc, char **argv)
{
    pd_bytes onnx = {0}, update = {0};
    uint64_t expected, answer;
    pd_error err = {0};

    require(pd_engine_start(&err) && pd_file_read(argv[1], PD_GIB, &onnx, &err) &&
                (argc < 3 || pd_file_read(argv[2], PD_GIB, &update, &err)),
            err.message);
    allocations = 0;
    require(attempt(onnx, update, &expected, &err), err.message);

    const size_t count = allocations;
    for (doomed = 1; doomed <= count; doomed++) {
        allocations = 0;
        err = (pd_error){0};
        if (attempt(onnx, update, &answer, &err))
            require(answer == expected, "the answer is wrong");
        else
            require(err.code == PD_SYSTEM && strstr(err.message, "out of memory"), err.message);
    }
    printf("%zu\n", count);
    free(onnx.data);
    free(update.data);
    return 0;
}
