/* bench-engine: the engine alone beside ONNX Runtime and OpenBLAS, on one thread each. */
#include <argp.h>
#include <json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/choice.h"
#include "common/clock.h"
#include "loadtest/bench/engine_runner.h"
#include "loadtest/bench/ort.h"
#include "loadtest/bench/race.h"

enum { OURS, BLAS, ORT, CONTENDERS };
enum { MAX_ROW_COUNTS = 16 };

typedef struct {
    char **files;
    size_t file_count;
    size_t rows[MAX_ROW_COUNTS], row_count;
    double seconds;
    pd_isa isa;
    bool prints_json;
} settings;

typedef struct {
    pd_arena arena;
    bench_samples samples;
    bench_engine engines[2]; /* OURS and BLAS */
    bench_ort *ort;
} field;

static bool set_up(field *all, const char *path, size_t rows, pd_isa isa, pd_error *err)
{
    if (!bench_engine_load(&all->engines[OURS], path, &(pd_engine_options){.isa = isa}, err) ||
        !bench_engine_load(&all->engines[BLAS], path, &(pd_engine_options){PD_MATH_BLAS, isa}, err))
        return false;

    const pd_signature *signature = pd_network_signature(all->engines[OURS].network);

    return bench_samples_make(&all->samples, signature, rows, &all->arena, err) &&
           bench_engine_prepare(&all->engines[OURS], &all->samples, &all->arena, err) &&
           bench_engine_prepare(&all->engines[BLAS], &all->samples, &all->arena, err) &&
           (all->ort = bench_ort_open(path, signature, &all->samples, err));
}

static bool check_answers(bench_engine *engine, bench_ort *ort, size_t number, pd_error *err)
{
    if (!bench_engine_call(engine, number, err) || !bench_ort_call(ort, number, err))
        return false;
    for (size_t i = 0; i < engine->info->output_count && !engine->info->is_random; i++) {
        const pd_plan_port *port = &engine->info->outputs[i];
        const size_t size = port->size * (port->is_shared ? 1 : engine->run.samples);

        if (!bench_ort_check(ort, i, pd_plan_output(engine->plan, &engine->run, i), size, err))
            return false;
    }
    return true;
}

static bool measure(const settings *set, const char *path, size_t rows, double us[CONTENDERS], pd_error *err)
{
    field all = {0};
    bool ok = set_up(&all, path, rows, set->isa, err);
    bench_contender contenders[] = {[OURS] = {bench_engine_call, &all.engines[OURS]},
                                    [BLAS] = {bench_engine_call, &all.engines[BLAS]},
                                    [ORT] = {bench_ort_call, all.ort}};

    for (size_t number = 0; ok && number < all.samples.count; number++)
        ok = check_answers(&all.engines[OURS], all.ort, number, err) &&
             check_answers(&all.engines[BLAS], all.ort, number, err);
    ok = ok && bench_race(contenders, CONTENDERS, set->seconds, err);
    for (size_t i = 0; i < CONTENDERS; i++)
        us[i] = contenders[i].ns / PD_MICROSECOND;
    bench_ort_close(all.ort);
    bench_engine_close(&all.engines[OURS]);
    bench_engine_close(&all.engines[BLAS]);
    pd_arena_free(&all.arena);
    return ok;
}

static json_object *describe_result(const char *name, const double us[CONTENDERS])
{
    json_object *result = json_object_new_object();

    json_object_object_add(result, "model", json_object_new_string(name));
    json_object_object_add(result, "predictd_us", json_object_new_double(us[OURS]));
    json_object_object_add(result, "openblas_us", json_object_new_double(us[BLAS]));
    json_object_object_add(result, "onnxruntime_us", json_object_new_double(us[ORT]));
    return result;
}

/* Measures every file at one number of rows, and adds the figures to `report`. */
static bool run_round(const settings *set, size_t rows, json_object *report, pd_error *err)
{
    json_object *round = json_object_new_object(), *results = json_object_new_array();
    double mean = 1, us[CONTENDERS];

    json_object_array_add(report, round);
    json_object_object_add(round, "rows", json_object_new_uint64(rows));
    json_object_object_add(round, "results", results);
    for (size_t i = 0; i < set->file_count; i++) {
        const char *name = basename(set->files[i]);

        if (!measure(set, set->files[i], rows, us, err)) {
            pd_error_prefix(err, "%s", set->files[i]);
            return false;
        }
        mean *= pow(us[ORT] / us[OURS], 1 / (double)set->file_count);
        json_object_array_add(results, describe_result(name, us));
        if (!set->prints_json)
            printf("%-20s %5zu %11.3f %11.3f %11.3f %8.2fx %8.2fx\n", name, rows, us[OURS], us[BLAS], us[ORT],
                   us[BLAS] / us[OURS], us[ORT] / us[OURS]);
    }
    json_object_object_add(round, "mean_ratio_to_onnxruntime", json_object_new_double(mean));
    if (!set->prints_json)
        printf("%-20s %5zu %54.2fx\n\n", "geometric mean", rows, mean);
    return true;
}

static bool run(const settings *set, pd_error *err)
{
    if (!pd_engine_start(err) || !bench_ort_start(err))
        return false;

    json_object *report = json_object_new_object(), *rounds = json_object_new_array();
    bool ok = true;

    json_object_object_add(report, "engine", json_object_new_string(pd_engine_describe(set->isa)));
    json_object_object_add(report, "onnxruntime", json_object_new_string(bench_ort_version()));
    json_object_object_add(report, "rounds", rounds);
    if (!set->prints_json)
        printf("%s; ONNX Runtime %s; microseconds for each call\n%-20s %5s %11s %11s %11s %9s %9s\n",
               pd_engine_describe(set->isa), bench_ort_version(), "model", "rows", "predictd", "OpenBLAS", "ORT",
               "OpenBLAS/", "ORT/");
    for (size_t i = 0; ok && i < set->row_count; i++)
        ok = run_round(set, set->rows[i], rounds, err);
    if (ok && set->prints_json)
        puts(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY));
    json_object_put(report);
    return ok;
}

static double parse_positive(const char *text, struct argp_state *state)
{
    char *end = NULL;
    const double value = strtod(text, &end);

    if (*end || !(value > 0 && value <= 1e6))
        argp_error(state, "\"%s\" is not a number above 0 and up to a million", text);
    return value;
}

static void parse_rows(settings *set, char *list, struct argp_state *state)
{
    for (set->row_count = 0; list && set->row_count < MAX_ROW_COUNTS; set->row_count++)
        set->rows[set->row_count] = (size_t)ceil(parse_positive(strsep(&list, ","), state));
    if (list)
        argp_error(state, "--rows takes at most %d numbers", MAX_ROW_COUNTS);
}

static pd_isa parse_isa(const char *name, struct argp_state *state)
{
    pd_error err;
    const int isa = pd_choose(name, pd_isa_names, &err);

    if (isa < 0)
        argp_error(state, "--isa: %s", err.message);
    return (pd_isa)isa;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    settings *set = state->input;

    if (key == 'r')
        parse_rows(set, argument, state);
    else if (key == 's')
        set->seconds = parse_positive(argument, state);
    else if (key == 'i')
        set->isa = parse_isa(argument, state);
    else if (key == 'j')
        set->prints_json = true;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_usage(state);
    else if (key == ARGP_KEY_ARGS) {
        set->files = state->argv + state->next;
        set->file_count = state->argc - state->next;
    } else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int main(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"rows", 'r', "N,...", 0, "The size of every free dimension, for each round (default: 1)"},
        {"seconds", 's', "SECONDS", 0, "The time to spend on each model in each round (default: 0.5)"},
        {"isa", 'i', "NAME", 0, "The widest kernels that predictd may use: auto, avx512, avx2 or portable"},
        {"json", 'j', NULL, 0, "Print JSON"},
        {0},
    };
    static const struct argp parser = {
        options, parse_option, "MODEL.onnx...",
        "Times predictd's engine beside ONNX Runtime's C API, on one thread each, after checking that they agree."
        "\vThe OpenBLAS column is the engine under `math: blas`: one call of OpenBLAS for each layer, followed by "
        "vectorised bias and activation."};
    settings set = {.rows = {1}, .row_count = 1, .seconds = 0.5};
    pd_error err;

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &set);
    if (run(&set, &err))
        return 0;
    fprintf(stderr, "bench-engine: %s\n", err.message);
    return 1;
}
