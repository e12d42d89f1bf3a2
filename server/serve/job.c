#include "serve/job.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "serve/desk.h"

/* The draws come first in the arena, and the plan's tensors after them. */
static size_t draw_size(const pd_plan_info *plan)
{
    return plan->is_random ? sizeof(pd_draw) : 0;
}

size_t pd_run_size(const pd_plan_info *plan, size_t samples)
{
    return PD_CACHE_LINE + plan->fixed_size + samples * (plan->sample_size + draw_size(plan));
}

size_t pd_run_capacity(const pd_plan_info *plan, size_t size)
{
    size_t fixed = pd_run_size(plan, 0);

    return size < fixed ? 0 : (size - fixed) / PD_MAX(pd_run_size(plan, 1) - fixed, 1);
}

pd_run pd_run_in(const pd_plan_info *plan, uint8_t *arena, size_t samples)
{
    return (pd_run){
        .arena = arena + pd_round_up(samples * draw_size(plan), PD_CACHE_LINE),
        .samples = samples,
        .draws = plan->is_random ? (const pd_draw *)arena : NULL,
    };
}

static bool load_input(const pd_job *job, const pd_run *run, pd_portion portion, size_t input, pd_error *err)
{
    const pd_plan_port *port = &job->station->info->inputs[input];
    const pd_route *route = &job->routes[input];
    uint8_t *to = (uint8_t *)pd_plan_input(job->station->plan, run, input) + portion.place * port->size;
    size_t elements = pd_shape_count(&port->shape);
    const uint8_t *from = (route->is_state ? job->state : job->input) + route->offset +
                          portion.first * elements * pd_dtype_size(route->dtype);

    if (pd_convert(to, port->dtype, from, route->dtype, portion.count * elements, err))
        return true;
    pd_error_prefix(err, "input \"%s\"", pd_network_signature(job->station->variant->network)->inputs[input].name);
    return false;
}

bool pd_job_load(const pd_job *job, const pd_run *run, pd_portion portion, pd_error *err)
{
    for (size_t input = 0; input < job->station->info->input_count; input++)
        if (!load_input(job, run, portion, input, err))
            return false;
    for (size_t i = 0; run->draws && i < portion.count; i++) {
        pd_draw *draw = (pd_draw *)&run->draws[portion.place + i];
        *draw = job->draw;
        draw->row += portion.first + i;
    }
    return true;
}

void pd_job_store(const pd_job *job, const pd_run *run, pd_portion portion)
{
    const pd_plan_info *plan = job->station->info;

    for (size_t output = 0; output < plan->output_count; output++) {
        const pd_plan_port *port = &plan->outputs[output];
        const uint8_t *from = pd_plan_output(job->station->plan, run, output);
        const pd_route *route = &job->routes[plan->input_count + output];
        uint8_t *to = (route->is_state ? job->next_state : job->output) + route->offset;

        if (!port->is_shared)
            memcpy(to + portion.first * port->size, from + portion.place * port->size, portion.count * port->size);
        else if (portion.first == 0)
            memcpy(to, from, port->size);
    }
}

void pd_jobs_count_times(const pd_job *jobs, uint64_t began_ns, uint64_t compute_ns, unsigned weight)
{
    pd_tally *tally = jobs->station->desk->tally;

    pd_spread_record(&tally->compute_ns, PD_TICK_NS, compute_ns, weight);
    for (const pd_job *job = jobs; job; job = job->next)
        pd_spread_record(&tally->queue_ns, PD_TICK_NS, began_ns - job->received_ns, weight);
}

bool pd_job_is_wanted(const pd_job *job, uint64_t now_ns, pd_error *err)
{
    if (job->caller->is_gone)
        return pd_fail(err, PD_UNAVAILABLE, "the client has gone");
    if (now_ns > job->deadline_ns)
        return pd_fail(err, PD_TIMED_OUT, "the deadline of %" PRIu64 " us passed before the request was computed",
                       (job->deadline_ns - job->received_ns) / PD_MICROSECOND);
    return true;
}
