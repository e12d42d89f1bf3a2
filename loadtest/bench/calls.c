/* bench-calls: a whole round trip through libpredictd beside ONNX Runtime's C API in this process. Prints JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/c/predictd.h"
#include "common/clock.h"
#include "common/util.h"
#include "loadtest/bench/ort.h"
#include "loadtest/bench/race.h"

enum { OURS, ORT, CONTENDERS };

#define SECONDS 0.6

typedef struct {
    pd_model *model;
    pd_sampler *sampler;
    pd_episode *episode;
    bench_samples samples;
    const pd_result *result;
} caller;

static bool call(void *context, size_t number, pd_error *err)
{
    caller *ours = context;

    ours->result = pd_predict(ours->model, bench_sample(&ours->samples, number), ours->samples.input_count, err);
    return ours->result != NULL;
}

static bool check_answers(caller *ours, bench_ort *ort, pd_error *err)
{
    for (size_t number = 0; number < ours->samples.count; number++) {
        if (!call(ours, number, err) || !bench_ort_call(ort, number, err))
            return false;
        for (size_t i = 0; i < ours->result->output_count; i++) {
            const pd_tensor *answer = &ours->result->outputs[i];

            if (!bench_ort_check(ort, i, answer->data, pd_tensor_bytes(answer), err))
                return false;
        }
    }
    return true;
}

static bool sample(void *context, size_t number, pd_error *err)
{
    caller *ours = context;

    return pd_sample(ours->sampler, bench_sample(&ours->samples, number), ours->samples.input_count, NULL, err);
}

static bool step(void *context, size_t number, pd_error *err)
{
    caller *ours = context;

    return pd_step(ours->episode, bench_sample(&ours->samples, number), 1, NULL, err);
}

/* Every input after the first is state, which the output in the same place feeds. */
static pd_episode *open_episode(pd_model *model, size_t rows, pd_error *err)
{
    const pd_signature *signature = &pd_model_describe(model)->signature;
    pd_state_pair pairs[PD_MAX_PORTS];
    pd_episode_options options = {.rows = rows, .state = pairs};

    for (size_t i = 1; i < PD_MIN(signature->input_count, signature->output_count); i++)
        pairs[options.state_count++] = (pd_state_pair){signature->inputs[i].name, signature->outputs[i].name};
    return pd_episode_open(model, &options, err);
}

static bool choose_feature(caller *ours, const char *feature, size_t rows, bench_contender *contender, pd_error *err)
{
    if (strcmp(feature, "sample") == 0) {
        *contender = (bench_contender){sample, ours};
        return (ours->sampler = pd_sampler_open(ours->model, &(pd_sampling){.head.kind = PD_CATEGORICAL}, err));
    }
    if (strcmp(feature, "episode") == 0) {
        *contender = (bench_contender){step, ours};
        return (ours->episode = open_episode(ours->model, rows, err));
    }
    *contender = (bench_contender){call, ours};
    return strcmp(feature, "predict") == 0 || pd_fail(err, PD_BAD_SETTING, "there is no feature \"%s\"", feature);
}

static bool measure(pd_model *model, const char *path, const char *feature, size_t rows, pd_error *err)
{
    caller ours = {.model = model};
    const pd_signature *signature = &pd_model_describe(model)->signature;
    pd_arena arena = {0};
    bench_ort *ort = bench_samples_make(&ours.samples, signature, rows, &arena, err)
                         ? bench_ort_open(path, signature, &ours.samples, err)
                         : NULL;
    bench_contender contenders[] = {[ORT] = {bench_ort_call, ort}};
    bool ok = ort && check_answers(&ours, ort, err) && choose_feature(&ours, feature, rows, &contenders[OURS], err) &&
              bench_race(contenders, CONTENDERS, SECONDS, err);

    if (ok)
        printf("{\"predictd_us\": %f, \"onnxruntime_us\": %f}\n", contenders[OURS].ns / PD_MICROSECOND,
               contenders[ORT].ns / PD_MICROSECOND);
    pd_sampler_close(ours.sampler);
    pd_episode_close(ours.episode);
    bench_ort_close(ort);
    pd_arena_free(&arena);
    return ok;
}

int main(int argc, char *argv[])
{
    enum { ADDRESS = 1, NAME, PATH, FEATURE, ROWS, ARGUMENTS };

    if (argc != ARGUMENTS) {
        fputs("usage: bench-calls ADDRESS NAME FILE.onnx predict|sample|episode ROWS\n"
              "The daemon at ADDRESS must serve FILE as NAME. ONNX Runtime only ever predicts.\n",
              stderr);
        return 2;
    }

    pd_error err;
    pd_client *client = bench_ort_start(&err) ? pd_connect(argv[ADDRESS], NULL, &err) : NULL;
    pd_model *model = client ? pd_model_open(client, argv[NAME], &err) : NULL;
    bool ok = model && measure(model, argv[PATH], argv[FEATURE], strtoul(argv[ROWS], NULL, 10), &err);

    if (!ok)
        fprintf(stderr, "bench-calls: %s\n", err.message);
    pd_disconnect(client);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
