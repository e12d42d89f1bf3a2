#include "loadtest/objective.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "loadtest/quantity.h"

/* NaN unless the `length` characters name a percentile. */
static double parse_percentile(const char *name, size_t length)
{
    char *end;

    if (length == 3 && strncmp(name, "max", 3) == 0)
        return 100;
    if (length < 2 || name[0] != 'p')
        return NAN;

    double percent = strtod(name + 1, &end);
    if (length > 3 && strspn(name + 1, "9") == length - 1)
        percent /= pow(10, (double)(length - 3));
    return end == name + length ? percent : NAN;
}

bool load_objective_add(load_objective *objective, const char *text, pd_error *err)
{
    size_t length = strcspn(text, "=<");
    double percent = parse_percentile(text, length);
    const char *time = text + length + strspn(text + length, "=<");

    if (!text[length] || !(percent > 0 && percent <= 100))
        return pd_fail(err, PD_BAD_SETTING, "expected a percentile and a time, as in p99=200us, not \"%s\"", text);
    if (objective->limit_count == LOAD_LIMITS_MAX)
        return pd_fail(err, PD_BAD_SETTING, "at most %d may be given", LOAD_LIMITS_MAX);
    objective->limits[objective->limit_count].percent = percent;
    return load_parse_time(time, false, &objective->limits[objective->limit_count++].latency_ns, err);
}

bool load_objective_is_met(const load_objective *objective, const load_result *result, pd_error *why)
{
    uint64_t requests = load_result_requests(result), errors = load_result_errors(result);

    if (result->interrupted)
        return pd_fail(why, PD_INTERRUPTED, "the run was interrupted");
    if (requests == 0)
        return pd_fail(why, PD_BAD_SETTING, "no request was made within the duration");
    if (100 * (double)errors > objective->error_percent * (double)requests)
        return pd_fail(why, PD_UNAVAILABLE, "%" PRIu64 " of %" PRIu64 " requests failed", errors, requests);
    for (size_t i = 0; i < objective->limit_count; i++) {
        uint64_t latency_ns = pd_histogram_percentile(&result->measures[LOAD_LATENCY], objective->limits[i].percent);
        if (latency_ns > objective->limits[i].latency_ns)
            return pd_fail(why, PD_TIMED_OUT, "p%g is %s, over the objective of %s", objective->limits[i].percent,
                           load_format_time((double)latency_ns).text,
                           load_format_time((double)objective->limits[i].latency_ns).text);
    }
    return true;
}
