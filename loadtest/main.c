/* predictload: measures a model that predictd serves, or merges saved measurements. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "loadtest/options.h"
#include "loadtest/outputs.h"
#include "loadtest/quantity.h"
#include "loadtest/run.h"
#include "loadtest/saved.h"

static atomic_bool stop;
static load_result reported, latest; /* too large for the stack */

static void on_signal(int number)
{
    stop = true;
}

/* The first signal ends the run with a report; the second ends the program. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool merge_files(const load_options *options, pd_error *err)
{
    for (size_t i = 0; i < options->argument_count; i++) {
        if (!load_saved_read(options->arguments[i], &latest, err))
            return false;
        if (!load_result_merge(&reported, &latest, err)) {
            pd_error_prefix(err, "cannot merge %s with %s", options->arguments[i], options->arguments[0]);
            return false;
        }
    }
    return true;
}

static bool run_step(load_options *options, const load_inputs *inputs, double load, pd_error *err)
{
    load_workload workload = options->workload;
    load_sweep *sweep = &options->sweep;
    pd_error why;

    if (sweep->kind == LOAD_SWEEP_RATE)
        workload.rate = load;
    else
        workload.connections = (uint64_t)load;
    if (!load_run(&workload, inputs, &stop, &latest, err))
        return false;
    if (latest.interrupted && sweep->step_count > 0)
        return true;

    const load_step step = load_step_of(&latest, load, load_objective_is_met(&options->objective, &latest, &why));
    if (step.met || sweep->step_count == 0) /* a load that is met is the highest so far */
        reported = latest;
    load_sweep_add(sweep, &step);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%s %s: %s\n", load_sweep_names[sweep->kind], load_format_number(load).text,
                step.met ? "met" : why.message);
    return true;
}

static bool run_sweep(load_options *options, const load_inputs *inputs, pd_error *err)
{
    do {
        if (!run_step(options, inputs, load_sweep_next(&options->sweep), err))
            return false;
    } while (!stop && load_sweep_next(&options->sweep) > 0);
    return true;
}

static bool measure(load_options *options, pd_error *err)
{
    load_inputs inputs = {0};
    bool ok = load_prepare(&options->workload, &options->inputs, &inputs, err);

    catch_signals();
    if (ok && options->sweep.kind == LOAD_NO_SWEEP)
        ok = load_run(&options->workload, &inputs, &stop, &reported, err);
    else if (ok)
        ok = run_sweep(options, &inputs, err);
    load_inputs_free(&inputs);
    return ok;
}

/* `cut_short` is why a sweep ended before its search did, or NULL. */
static bool report(const load_options *options, const pd_error *cut_short, pd_error *err)
{
    load_report report = {
        .result = &reported,
        .sweep = options->sweep.step_count ? &options->sweep : NULL,
        .has_objective = options->objective.limit_count > 0,
    };

    if (cut_short)
        pd_fail(&report.why, cut_short->code, "the sweep ended early: %s", cut_short->message);
    else if (report.sweep && stop)
        pd_fail(&report.why, PD_INTERRUPTED, "the sweep was interrupted");
    else if (report.sweep && !load_sweep_best(report.sweep))
        pd_fail(&report.why, PD_TIMED_OUT, "no load met the objective");
    else
        report.met = load_objective_is_met(&options->objective, &reported, &report.why);
    *err = report.why;
    return load_outputs_write(options, &report, err) && report.met;
}

static bool run(load_options *options, pd_error *err)
{
    if (!load_outputs_check(options, err))
        return false;
    if (options->merges ? merge_files(options, err) : measure(options, err))
        return report(options, NULL, err);
    return options->sweep.step_count > 0 && report(options, err, err);
}

int main(int argc, char **argv)
{
    load_options options;
    pd_error err;

    load_options_parse(&options, argc, argv);
    if (run(&options, &err))
        return EXIT_SUCCESS;
    pd_text_make_printable(err.message);
    fprintf(stderr, "predictload: %s\n", err.message);
    return EXIT_FAILURE;
}
