#include <json-c/json.h>

#include "common/clock.h"
#include "loadtest/report.h"

#define put json_object_object_add

static json_object *number(double value)
{
    char text[32];

    snprintf(text, sizeof text, "%.10g", value); /* json-c's own 17 digits would show rounding noise */
    return json_object_new_double_s(value, text);
}

static json_object *number_or_null(double value)
{
    return value > 0 ? number(value) : NULL;
}

static json_object *microseconds(double ns)
{
    return number(ns / PD_MICROSECOND);
}

static json_object *times(const pd_histogram *histogram)
{
    json_object *object = json_object_new_object();

    put(object, "mean", microseconds(pd_histogram_mean(histogram)));
    for (const load_percentile *at = load_percentiles; at < load_percentiles + LOAD_PERCENTILES; at++)
        put(object, at->key, microseconds((double)pd_histogram_percentile(histogram, at->percent)));
    return object;
}

static json_object *split(const load_result *result)
{
    json_object *object = json_object_new_object();

    for (load_measure part = LOAD_FIRST_PART; part <= LOAD_LAST_PART; part++)
        if (result->measures[part].count)
            put(object, load_measure_names[part], times(&result->measures[part]));
    return object;
}

static json_object *errors_by_cause(const load_result *result)
{
    json_object *object = json_object_new_object();

    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++)
        put(object, load_cause_names[cause], json_object_new_uint64(result->failures[cause].count));
    return object;
}

static json_object *generator(const load_result *result)
{
    json_object *object = json_object_new_object();

    put(object, "limited", json_object_new_boolean(load_result_generator_limit(result) != NULL));
    put(object, "cpu_us_per_request", microseconds(load_result_per_request(result, result->cpu_ns)));
    put(object, "busy_us_per_request", microseconds(load_result_per_request(result, result->busy_ns)));
    put(object, "busiest_thread", number(result->busiest));
    return object;
}

static json_object *step_object(const load_step *step)
{
    json_object *object = json_object_new_object(), *latency = json_object_new_object();

    for (size_t i = 0; i < LOAD_PERCENTILES; i++)
        put(latency, load_percentiles[i].key, microseconds((double)step->latency_ns[i]));
    put(object, "load", number(step->load));
    put(object, "met", json_object_new_boolean(step->met));
    put(object, "errors", json_object_new_uint64(step->errors));
    put(object, "throughput", number(step->throughput));
    put(object, "mean_batch", number_or_null(step->mean_batch));
    put(object, "latency_us", latency);
    put(object, "generator_limited", json_object_new_boolean(step->generator_limited));
    return object;
}

static json_object *sweep_object(const load_sweep *sweep)
{
    json_object *object = json_object_new_object(), *steps = json_object_new_array();
    const load_step *best = load_sweep_best(sweep);

    for (size_t i = 0; i < sweep->step_count; i++)
        json_object_array_add(steps, step_object(&sweep->steps[i]));
    put(object, "kind", json_object_new_string(load_sweep_names[sweep->kind]));
    put(object, "best", best ? number(best->load) : NULL);
    put(object, "steps", steps);
    return object;
}

static void put_workload(json_object *object, const load_result *result)
{
    put(object, "model", json_object_new_string(result->model.text));
    put(object, "address", json_object_new_string(result->address.text));
    put(object, "connections", json_object_new_uint64(result->connections));
    put(object, "threads", json_object_new_uint64(result->threads));
    put(object, "in_flight", json_object_new_uint64(result->in_flight));
    put(object, "rows", json_object_new_uint64(result->rows));
    put(object, "rate", number_or_null(result->rate));
    put(object, "arrivals", result->rate > 0 ? json_object_new_string(result->poisson ? "poisson" : "even") : NULL);
    put(object, "think_us", microseconds((double)result->think_ns));
    put(object, "duration_s", number((double)result->duration_ns / PD_SECOND));
}

void load_report_json(const load_report *report, FILE *out)
{
    const load_result *result = report->result;
    json_object *object = json_object_new_object();

    put_workload(object, result);
    put(object, "requests", json_object_new_uint64(load_result_requests(result)));
    put(object, "errors", json_object_new_uint64(load_result_errors(result)));
    put(object, "throughput", number(load_result_throughput(result)));
    put(object, "mean_batch", number_or_null(load_result_mean_batch(result)));
    put(object, "latency_us", times(&result->measures[LOAD_LATENCY]));
    put(object, "split_us", split(result));
    put(object, "errors_by_cause", errors_by_cause(result));
    put(object, "generator", generator(result));
    put(object, "failure", report->met ? NULL : json_object_new_string(report->why.message));
    if (report->sweep)
        put(object, "sweep", sweep_object(report->sweep));
    fprintf(out, "%s\n",
            json_object_to_json_string_ext(object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                       JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
}
