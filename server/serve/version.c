#include "serve/version.h"

#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/weights.h"
#include "common/hash.h"
#include "serve/state.h"

/* ---- Variants ---- */

/* A plain prediction, and the model's own head: masked or not, and deterministic or not. */
enum { OWN_VARIANTS = 5 };

static pd_network *build_network(pd_model_version *version, const Pd__Wire__Sampling *sampling, pd_error *err)
{
    pd_flat_model flat = {0};

    if (!pd_agent_changes_graph(version->agent, sampling))
        return version->network;
    if (pd_agent_build(pd_network_model(version->network), version->agent, sampling, &flat, err))
        return pd_network_extend(version->network, &flat, err);
    pd_arena_free(&flat.arena);
    return NULL;
}

const pd_variant *pd_model_version_find_variant(const pd_model_version *version, pd_bytes sampling)
{
    size_t count = atomic_load_explicit(&version->variant_count, memory_order_acquire);

    for (const pd_variant *variant = version->variants + 1; variant < version->variants + count; variant++)
        if (variant->sampling.size == sampling.size &&
            memcmp(variant->sampling.data, sampling.data, sampling.size) == 0)
            return variant;
    return NULL;
}

static bool check_room(const pd_model_version *version, size_t count, const Pd__Wire__Sampling *sampling, pd_error *err)
{
    const size_t memory_limit = version->options.memory_limit ? version->options.memory_limit : SIZE_MAX;

    if (count == OWN_VARIANTS + version->max_heads || (sampling->head && version->head_count == version->max_heads))
        return pd_fail(err, PD_BAD_SETTING,
                       "this version already has %zu heads; publish a head that changes, give its log_std as an "
                       "output, or raise max_heads",
                       version->max_heads);
    if (sampling->head && pd_network_size(version->network) > memory_limit)
        return pd_fail(err, PD_BAD_SETTING, "this version has no memory left for another head; raise max_model_mb");
    return true;
}

static bool add_variant(pd_model_version *version, pd_bytes sampling, const Pd__Wire__Sampling *message, pd_error *err)
{
    const size_t count = atomic_load_explicit(&version->variant_count, memory_order_relaxed);

    if (!check_room(version, count, message, err))
        return false;

    pd_network *network = build_network(version, message, err);
    uint8_t *key = network ? pd_arena_copy(&version->arena, sampling.data, sampling.size, err) : NULL;
    if (!key)
        return false;
    version->head_count += message->head != NULL;
    version->variants[count] = (pd_variant){{key, sampling.size}, network};
    atomic_store_explicit(&version->variant_count, count + 1, memory_order_release);
    return true;
}

const pd_variant *pd_model_version_build_variant(pd_model_version *version, pd_bytes sampling, pd_error *err)
{
    Pd__Wire__Sampling *message = pd__wire__sampling__unpack(NULL, sampling.size, sampling.data);

    if (!message) {
        pd_fail_memory(err);
        return NULL;
    }
    pthread_mutex_lock(&version->compiling);
    bool ok = pd_model_version_find_variant(version, sampling) || add_variant(version, sampling, message, err);
    pthread_mutex_unlock(&version->compiling);
    pd__wire__sampling__free_unpacked(message, NULL);
    return ok ? pd_model_version_find_variant(version, sampling) : NULL;
}

/* ---- Plans ---- */

static size_t input_count(const pd_variant *variant)
{
    return pd_network_signature(variant->network)->input_count;
}

static bool serves(const pd_variant_plan *plan, const pd_variant *variant, const pd_shape shapes[])
{
    size_t samples;

    return plan->variant == variant && pd_plan_fits(plan->plan, shapes, &samples);
}

/* Without memory for it, the next version merely compiles this plan later. */
static void remember(pd_model_version *version, const pd_variant_plan *plan, const pd_shape shapes[])
{
    pd_plan_recipe *recipe = version->recent;

    for (; recipe < version->recent + PD_RECENT_PLANS; recipe++)
        if (serves(plan, recipe->variant, recipe->shapes))
            return;

    pd_shape *copy = malloc(PD_MAX(input_count(plan->variant), 1) * sizeof *copy);
    if (!copy)
        return;
    recipe = &version->recent[version->next_recent++ % PD_RECENT_PLANS];
    free(recipe->shapes);
    *recipe = (pd_plan_recipe){plan->variant, memcpy(copy, shapes, input_count(plan->variant) * sizeof *copy)};
}

pd_plan *pd_model_version_compile(pd_model_version *version, const pd_variant *variant, const pd_shape shapes[],
                                  pd_error *err)
{
    pthread_mutex_lock(&version->compiling);
    pd_plan *plan = pd_plan_compile(variant->network, shapes, err);
    if (plan)
        remember(version, &(pd_variant_plan){variant, plan}, shapes);
    pthread_mutex_unlock(&version->compiling);
    return plan;
}

static bool prepare_plain_row(pd_model_version *version, pd_error *err)
{
    const pd_variant *plain = version->variants;
    pd_shape shapes[PD_MAX_PORTS];

    if (!pd_network_sample_shapes(plain->network, shapes))
        return true;

    pd_plan *plan = pd_plan_compile(plain->network, shapes, err);
    if (plan)
        version->prepared[version->prepared_count++] = (pd_variant_plan){plain, plan};
    return plan != NULL;
}

/* A recipe may not suit the new version, which its next caller will be told. */
static void prepare_like(pd_model_version *version, const pd_plan_recipe *recipe)
{
    pd_error ignored;
    const pd_bytes sampling = recipe->variant->sampling;
    const pd_variant *variant =
        sampling.data ? pd_model_version_build_variant(version, sampling, &ignored) : version->variants;

    if (!variant || input_count(variant) != input_count(recipe->variant) ||
        !pd_network_check_shapes(variant->network, recipe->shapes, &ignored))
        return;
    for (size_t i = 0; i < version->prepared_count; i++)
        if (serves(&version->prepared[i], variant, recipe->shapes))
            return;

    pd_plan *plan = pd_model_version_compile(version, variant, recipe->shapes, &ignored);
    if (plan)
        version->prepared[version->prepared_count++] = (pd_variant_plan){variant, plan};
}

static void prepare_recent(pd_model_version *version, pd_model_version *predecessor)
{
    pthread_mutex_lock(&predecessor->compiling);
    for (size_t i = 0; i < PD_RECENT_PLANS; i++) {
        const pd_plan_recipe *recipe = &predecessor->recent[(predecessor->next_recent + i) % PD_RECENT_PLANS];
        if (recipe->variant)
            prepare_like(version, recipe);
    }
    pthread_mutex_unlock(&predecessor->compiling);
}

/* ---- Making and freeing ---- */

static bool read_agent(pd_model_version *version, pd_bytes packed, pd_error *err)
{
    version->packed_agent = (pd_bytes){pd_arena_copy(&version->arena, packed.data, packed.size, err), packed.size};
    if (!version->packed_agent.data)
        return false;
    version->agent = pd__wire__agent__unpack(NULL, packed.size, version->packed_agent.data);
    if (!version->agent)
        return pd_fail_memory(err);
    version->state = version->agent->state;
    version->state_count = version->agent->n_state;
    return version->state_count > 0 ||
           pd_state_of_file(version->network, &version->arena, &version->state, &version->state_count, err);
}

static bool load(pd_model_version *version, const pd_version_source *source, pd_error *err)
{
    pd_variant *plain = version->variants =
        pd_arena_alloc(&version->arena, OWN_VARIANTS + source->max_heads, sizeof *plain, err);
    pd_ports ports;

    if (!plain || !read_agent(version, source->agent, err) || !(plain->network = build_network(version, NULL, err)))
        return false;
    version->variant_count = 1;
    if (!pd_ports_pair(&ports, pd_network_signature(plain->network), version->state, version->state_count, err) ||
        !prepare_plain_row(version, err) ||
        !pd_weights_hash_graph(pd_network_model(version->network), &version->graph, err))
        return false;
    if (source->predecessor)
        prepare_recent(version, source->predecessor);
    version->fingerprint = pd_hash(version->packed_agent.data, version->packed_agent.size,
                                   pd_flat_hash(pd_network_model(version->network)));
    version->size = pd_network_size(version->network);
    return true;
}

pd_model_version *pd_model_version_make(pd_flat_model *flat, const pd_version_source *source, pd_error *err)
{
    pd_network *network = pd_network_load(flat, &source->options, err);

    if (!network)
        return NULL;

    pd_model_version *version = malloc(sizeof *version);
    if (!version) {
        pd_network_free(network);
        pd_fail_memory(err);
        return NULL;
    }
    *version = (pd_model_version){
        .network = network,
        .options = source->options,
        .max_heads = source->max_heads,
        .provenance = source->provenance,
        .compiling = PTHREAD_MUTEX_INITIALIZER,
        .references = 1,
    };
    if (load(version, source, err))
        return version;
    pd_model_version_release(version);
    return NULL;
}

pd_model_version *pd_model_version_retain(pd_model_version *version)
{
    atomic_fetch_add_explicit(&version->references, 1, memory_order_relaxed);
    return version;
}

void pd_model_version_release(pd_model_version *version)
{
    if (!version || atomic_fetch_sub_explicit(&version->references, 1, memory_order_acq_rel) > 1)
        return;
    for (size_t i = 0; i < version->prepared_count; i++)
        pd_plan_free(version->prepared[i].plan);
    for (size_t i = 0; i < PD_RECENT_PLANS; i++)
        free(version->recent[i].shapes);
    pd_network_free(version->network);
    pd__wire__agent__free_unpacked(version->agent, NULL);
    pd_arena_free(&version->arena);
    pthread_mutex_destroy(&version->compiling);
    free(version);
}
