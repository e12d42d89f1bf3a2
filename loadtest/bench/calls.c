/* bench-calls: a whole round trip through libpredictd beside ONNX Runtime's C API in this process. Prints JSON. */
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/c/predictd.h"
#include "common/clock.h"
#include "loadtest/bench/ort.h"
#include "loadtest/bench/race.h"

enum { OURS, ORT, CONTENDERS };

#define SECONDS_PER_MODEL 0.6

typedef struct {
    pd_model *model;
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

            if (!bench_ort_check(ort, i, answer->data, pd_shape_count(&answer->shape) * pd_dtype_size(answer->dtype),
                                 err))
                return false;
        }
    }
    return true;
}

static bool measure(pd_client *client, const char *name, const char *path, json_object *report, pd_error *err)
{
    caller ours = {.model = pd_model_open(client, name, err)};
    const pd_signature *signature = ours.model ? &pd_model_describe(ours.model)->signature : NULL;
    pd_arena arena = {0};
    bench_ort *ort = signature && bench_samples_make(&ours.samples, signature, 1, &arena, err)
                         ? bench_ort_open(path, signature, &ours.samples, err)
                         : NULL;
    bench_contender contenders[] = {[OURS] = {call, &ours}, [ORT] = {bench_ort_call, ort}};
    bool ok = ort && check_answers(&ours, ort, err) && bench_race(contenders, CONTENDERS, SECONDS_PER_MODEL, err);

    if (ok) {
        json_object *result = json_object_new_object();
        json_object_object_add(result, "predictd_us", json_object_new_double(contenders[OURS].ns / PD_MICROSECOND));
        json_object_object_add(result, "onnxruntime_us", json_object_new_double(contenders[ORT].ns / PD_MICROSECOND));
        json_object_object_add(report, name, result);
    }
    bench_ort_close(ort);
    pd_arena_free(&arena);
    return ok;
}

int main(int argc, char *argv[])
{
    if (argc < 4 || argc % 2 != 0) {
        fputs("usage: bench-calls ADDRESS NAME FILE.onnx [NAME FILE.onnx]...\n"
              "The daemon at ADDRESS must serve each FILE as its NAME.\n",
              stderr);
        return 2;
    }

    pd_error err;
    pd_client *client = bench_ort_start(&err) ? pd_connect(argv[1], NULL, &err) : NULL;
    json_object *report = json_object_new_object();
    bool ok = client != NULL;

    for (int i = 2; ok && i < argc; i += 2)
        ok = measure(client, argv[i], argv[i + 1], report, &err);
    if (ok)
        puts(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY));
    else
        fprintf(stderr, "bench-calls: %s\n", err.message);
    json_object_put(report);
    pd_disconnect(client);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
