#include "client/c/agent.h"

_Static_assert((int)PD__WIRE__HEAD__KIND__SQUASHED_GAUSSIAN == (int)PD_SQUASHED_GAUSSIAN, "the head kinds must agree");

static char *text(const char *string)
{
    return (char *)(string ? string : "");
}

/* No head gives no message. */
static bool head_to_wire(const pd_head *head, Pd__Wire__Head **result, pd_arena *arena, pd_error *err)
{
    if (head->kind == PD_NO_HEAD)
        return true;

    Pd__Wire__Head *wire = *result = pd_message_make(arena, &pd__wire__head__descriptor, err);
    if (!wire)
        return false;
    wire->kind = (Pd__Wire__Head__Kind)head->kind;
    wire->output = text(head->output);
    wire->sizes = (uint32_t *)head->sizes;
    wire->n_sizes = head->size_count;
    wire->log_std_output = text(head->log_std_output);
    wire->log_std = (float *)head->log_std.values;
    wire->n_log_std = head->log_std.count;
    return true;
}

static Pd__Wire__StatePair **pairs_to_wire(const pd_state_pair pairs[], size_t count, pd_arena *arena, pd_error *err)
{
    Pd__Wire__StatePair **wire = pd_messages_make(arena, &pd__wire__state_pair__descriptor, count, err);

    for (size_t i = 0; wire && i < count; i++) {
        wire[i]->input = text(pairs[i].input);
        wire[i]->output = text(pairs[i].output);
    }
    return wire;
}

bool pd_sampling_to_wire(const pd_sampling *sampling, Pd__Wire__Predict *predict, pd_arena *arena, pd_error *err)
{
    predict->seeded = sampling->seeded;
    predict->sampling = pd_message_make(arena, &pd__wire__sampling__descriptor, err);
    if (!predict->sampling)
        return false;
    predict->sampling->deterministic = sampling->deterministic;
    return head_to_wire(&sampling->head, &predict->sampling->head, arena, err);
}

bool pd_episode_to_wire(const pd_episode_options *options, Pd__Wire__Predict *predict, pd_arena *arena, pd_error *err)
{
    predict->episode = pd_message_make(arena, &pd__wire__episode__descriptor, err);
    if (!predict->episode)
        return false;
    predict->episode->rows = options->rows > 1 ? (uint32_t)options->rows : 0;
    predict->episode->n_state = options->state_count;
    predict->episode->state = pairs_to_wire(options->state, options->state_count, arena, err);
    return predict->episode->state &&
           (!options->sampling || pd_sampling_to_wire(options->sampling, predict, arena, err));
}

static Pd__Wire__Normalization **normalizations_to_wire(const pd_agent *agent, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Normalization **wire =
        pd_messages_make(arena, &pd__wire__normalization__descriptor, agent->normalize_count, err);

    for (size_t i = 0; wire && i < agent->normalize_count; i++) {
        const pd_normalization *given = &agent->normalize[i];
        wire[i]->input = text(given->input);
        wire[i]->mean = (float *)given->mean.values;
        wire[i]->n_mean = given->mean.count;
        wire[i]->std = (float *)given->std.values;
        wire[i]->n_std = given->std.count;
        wire[i]->clip = given->clip;
    }
    return wire;
}

static bool bounds_to_wire(const pd_action_bounds *bounds, Pd__Wire__ActionBounds **result, pd_arena *arena,
                           pd_error *err)
{
    if (bounds->low.count == 0 && bounds->high.count == 0 && !bounds->rescale)
        return true;

    Pd__Wire__ActionBounds *wire = *result = pd_message_make(arena, &pd__wire__action_bounds__descriptor, err);
    if (!wire)
        return false;
    wire->low = (float *)bounds->low.values;
    wire->n_low = bounds->low.count;
    wire->high = (float *)bounds->high.values;
    wire->n_high = bounds->high.count;
    wire->rescale = bounds->rescale;
    return true;
}

Pd__Wire__Agent *pd_agent_to_wire(const pd_agent *agent, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Agent *wire = pd_message_make(arena, &pd__wire__agent__descriptor, err);

    if (!wire)
        return NULL;
    wire->n_normalize = agent->normalize_count;
    wire->normalize = normalizations_to_wire(agent, arena, err);
    wire->n_state = agent->state_count;
    wire->state = pairs_to_wire(agent->state, agent->state_count, arena, err);

    bool ok = wire->normalize && wire->state && head_to_wire(&agent->head, &wire->head, arena, err) &&
              bounds_to_wire(&agent->action, &wire->action, arena, err);
    return ok ? wire : NULL;
}
