/* Sampling outside an episode. */
#include <stdlib.h>

#include "client/c/agent.h"
#include "client/c/client.h"

struct pd_sampler {
    pd_call_site site;
};

pd_sampler *pd_sampler_open(pd_model *model, const pd_sampling *sampling, pd_error *err)
{
    const pd_sampling chosen = sampling ? *sampling : (pd_sampling){0};
    Pd__Wire__Predict common = PD__WIRE__PREDICT__INIT;
    pd_sampler *sampler = malloc(sizeof *sampler);
    pd_arena arena = {0};

    if (!sampler) {
        pd_fail_memory(err);
        return NULL;
    }
    sampler->site = (pd_call_site){.model = model, .seed = chosen.seeded ? chosen.seed : 0, .step = chosen.seeded};
    if (!pd_sampling_to_wire(&chosen, &common, &arena, err) || !pd_call_site_set(&sampler->site, &common, err)) {
        free(sampler);
        sampler = NULL;
    }
    pd_arena_free(&arena);
    return sampler;
}

/* A call that fails does not use up its number. */
const pd_result *pd_sample(pd_sampler *sampler, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                           pd_error *err)
{
    const pd_result *result = pd_call_and_wait(&sampler->site, &(pd_call){inputs, input_count, choice}, err);

    sampler->site.step += result && sampler->site.common->seeded;
    return result;
}

pd_ticket pd_sample_submit(pd_sampler *sampler, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                           pd_error *err)
{
    pd_ticket ticket = pd_call_submit(&sampler->site, &(pd_call){inputs, input_count, choice}, err);

    sampler->site.step += ticket && sampler->site.common->seeded;
    return ticket;
}

void pd_sampler_seek(pd_sampler *sampler, uint64_t seed, uint64_t step)
{
    sampler->site.seed = seed;
    sampler->site.step = step;
}

void pd_sampler_close(pd_sampler *sampler)
{
    if (sampler)
        pd_call_site_free(&sampler->site);
    free(sampler);
}
