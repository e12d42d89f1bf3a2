#include <math.h>

#include "client/ctl/report.h"
#include "common/clock.h"
#include "loadtest/report.h"

static void put_positive_or_null(json_object *object, const char *key, double value)
{
    pd_put_real(object, key, value > 0 ? value : NAN);
}

static void put_us(json_object *object, const char *key, double ns)
{
    pd_put_real(object, key, ns / PD_MICROSECOND);
}

static void put_times(json_object *times, const pd_histogram *histogram)
{
    put_us(times, "mean", pd_histogram_mean(histogram));
    for (const load_percentile *at = load_percentiles; at < load_percentiles + LOAD_PERCENTILES; at++)
        put_us(times, at->key, (double)pd_histogram_percentile(histogram, at->percent));
}

static void put_split(json_object *split, const load_result *result)
{
    for (load_measure part = LOAD_FIRST_PART; part <= LOAD_LAST_PART; part++)
        if (result->measures[part].count)
            put_times(pd_put_object(split, load_measure_names[part]), &result->measures[part]);
}

static void put_causes(json_object *causes, const load_result *result)
{
    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++)
        pd_put_count(causes, load_cause_names[cause], result->failures[cause].count);
}

static void put_generator(json_object *generator, const load_result *result)
{
    pd_put_flag(generator, "limited", load_result_generator_limit(result) != NULL);
    put_us(generator, "cpu_us_per_request", load_result_per_request(result, result->cpu_ns));
    put_us(generator, "busy_us_per_request", load_result_per_request(result, result->busy_ns));
    pd_put_real(generator, "busiest_thread", result->busiest);
}

static void put_step(json_object *object, const load_step *step)
{
    pd_put_real(object, "load", step->load);
    pd_put_flag(object, "met", step->met);
    pd_put_flag(object, "generator_limited", step->generator_limited);
    pd_put_count(object, "errors", step->errors);
    pd_put_real(object, "throughput", step->throughput);
    put_positive_or_null(object, "mean_batch", step->mean_batch);

    json_object *latency = pd_put_object(object, "latency_us");
    for (size_t i = 0; i < LOAD_PERCENTILES; i++)
        put_us(latency, load_percentiles[i].key, (double)step->latency_ns[i]);
}

static void put_sweep(json_object *object, const load_sweep *sweep)
{
    const load_step *best = load_sweep_best(sweep);

    pd_put_text(object, "kind", load_sweep_names[sweep->kind]);
    put_positive_or_null(object, "best", best ? best->load : 0);

    json_object *steps = pd_put_list(object, "steps");
    for (size_t i = 0; i < sweep->step_count; i++)
        put_step(pd_append_object(steps), &sweep->steps[i]);
}

static void put_workload(json_object *object, const load_result *result)
{
    pd_put_text(object, "model", result->model.text);
    pd_put_text(object, "address", result->address.text);
    pd_put_count(object, "connections", result->connections);
    pd_put_count(object, "threads", result->threads);
    pd_put_count(object, "in_flight", result->in_flight);
    pd_put_count(object, "rows", result->rows);
    put_positive_or_null(object, "rate", result->rate);
    pd_put_text(object, "arrivals", result->rate == 0 ? NULL : result->poisson ? "poisson" : "even");
    put_us(object, "think_us", (double)result->think_ns);
    pd_put_real(object, "duration_s", (double)result->duration_ns / PD_SECOND);
}

void load_report_json(const load_report *report, FILE *out)
{
    const load_result *result = report->result;
    json_object *object = pd_report_new();

    put_workload(object, result);
    pd_put_count(object, "requests", load_result_requests(result));
    pd_put_count(object, "errors", load_result_errors(result));
    pd_put_real(object, "throughput", load_result_throughput(result));
    put_positive_or_null(object, "mean_batch", load_result_mean_batch(result));
    put_times(pd_put_object(object, "latency_us"), &result->measures[LOAD_LATENCY]);
    put_split(pd_put_object(object, "split_us"), result);
    put_causes(pd_put_object(object, "errors_by_cause"), result);
    put_generator(pd_put_object(object, "generator"), result);
    pd_put_text(object, "failure", report->met ? NULL : report->why.message);
    if (report->sweep)
        put_sweep(pd_put_object(object, "sweep"), report->sweep);
    fprintf(out, "%s\n", pd_report_json(object));
    json_object_put(object);
}
