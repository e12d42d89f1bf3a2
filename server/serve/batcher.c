#include "serve/batcher.h"

#include <utlist.h>

/* A batch whose rows cost this many times its fixed part has little left to gain. */
enum { AMORTISED = 4 };

enum { PROMPT_WITHIN = 8 }; /* times the patience */

void pd_batcher_init(pd_batcher *batcher, const pd_batching *batching, const pd_plan_info *plan, size_t capacity)
{
    *batcher = (pd_batcher){
        .always_waits = batching->policy == PD_BATCH_FIXED,
        .window_ns = batching->window_ns,
        .patience_ns = PD_MIN(batching->window_ns, plan->fixed_ns / 2),
        .full = PD_MIN(batching->max_batch, capacity),
        .enough = AMORTISED * plan->fixed_ns / PD_MAX(plan->sample_ns, 1),
    };
}

void pd_batcher_add(pd_batcher *batcher, pd_job *job)
{
    pd_caller *caller = job->caller;

    if (job->came_alone) {
        /* Callers that share a core come back one after another, so each renews the patience for the next. */
        if (caller->is_prompt && batcher->expected > 0 && job->received_ns <= batcher->expected_until_ns) {
            batcher->expected--;
            batcher->expected_until_ns = PD_MAX(batcher->expected_until_ns, job->received_ns + batcher->patience_ns);
        }
        caller->is_prompt = job->received_ns < caller->answered_ns + PROMPT_WITHIN * batcher->patience_ns;
    }
    DL_APPEND(batcher->jobs, job);
    batcher->samples += job->samples;
    batcher->is_urgent |= job->deadline_ns / 2 < job->received_ns / 2 + batcher->window_ns;
}

uint64_t pd_batcher_due_ns(const pd_batcher *batcher)
{
    uint64_t window_ends_ns = batcher->jobs->received_ns + batcher->window_ns;

    if (batcher->samples >= batcher->full || batcher->is_urgent)
        return 0;
    if (batcher->always_waits)
        return window_ends_ns;
    if (batcher->expected == 0 || batcher->samples >= batcher->enough)
        return 0;
    return PD_MIN(window_ends_ns, batcher->expected_until_ns);
}

pd_job *pd_batcher_take(pd_batcher *batcher)
{
    pd_job *batch = NULL;
    size_t samples = 0;

    do {
        pd_job *job = batcher->jobs;
        DL_DELETE(batcher->jobs, job);
        DL_APPEND(batch, job);
        samples += job->samples;
    } while (batcher->jobs && samples + batcher->jobs->samples <= batcher->full);

    batcher->samples -= samples;
    batcher->is_urgent = batcher->is_urgent && batcher->jobs;
    return batch;
}

void pd_batcher_answered(pd_batcher *batcher, const pd_job *job, uint64_t now_ns)
{
    if (job->caller->outstanding > 1 || !job->caller->is_prompt)
        return;
    if (now_ns > batcher->expected_until_ns)
        batcher->expected = 0;
    batcher->expected++;
    batcher->expected_until_ns = now_ns + batcher->patience_ns;
}
