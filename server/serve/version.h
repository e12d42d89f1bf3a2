/* One version of a model: its network, its agent, and the plans that are ready before any request comes.
 *
 * Threads: shared by all, and counted. Making, compiling and freeing are slow, so never on a worker. */
#ifndef PD_MODEL_VERSION_H
#define PD_MODEL_VERSION_H

#include <predictd.pb-c.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/arena.h"
#include "engine/plan.h"

enum { PD_RECENT_PLANS = 8 };

typedef struct pd_model_version pd_model_version;

typedef struct {
    uint64_t origin;         /* a hash of the path that the model comes from */
    uint64_t created_us;     /* when this version was written */
    uint64_t published_over; /* the fingerprint of the file's version that publishing replaced, or 0 */
} pd_provenance;

/* The network with the agent built in, for one way of calling it. */
typedef struct {
    pd_bytes sampling;   /* the packed Sampling; none in the first variant, which is for plain predictions */
    pd_network *network; /* the version's, or an extension of it */
} pd_variant;

typedef struct {
    const pd_variant *variant;
    pd_plan *plan;
} pd_variant_plan;

typedef struct {
    const pd_variant *variant;
    pd_shape *shapes;
} pd_plan_recipe;

struct pd_model_version {
    pd_network *network; /* as imported */
    pd_engine_options options;
    size_t max_heads;
    pd_bytes packed_agent;
    Pd__Wire__Agent *agent;
    pd_provenance provenance;
    uint64_t fingerprint, graph;
    uint64_t number; /* set by the registry */
    size_t size;     /* of its weights, at load */

    /* The agent's, or else the file's. */
    Pd__Wire__StatePair **state;
    size_t state_count;

    /* For one plain row, and for whatever the version before was lately asked, so that no request waits for a swap. */
    pd_variant_plan prepared[1 + PD_RECENT_PLANS];
    size_t prepared_count;

    /* Only ever added to, so reading takes no lock. */
    pd_variant *variants;
    atomic_size_t variant_count;

    pthread_mutex_t compiling; /* guards the network's extensions and packed weights, and the next four */
    size_t head_count;         /* of the variants whose Sampling names one */
    pd_plan_recipe recent[PD_RECENT_PLANS];
    size_t next_recent;
    pd_arena arena;

    atomic_size_t references;
};

/* All borrowed. */
typedef struct {
    pd_bytes agent; /* packed; may be empty */
    pd_engine_options options;
    size_t max_heads; /* that callers may name, besides the agent's */
    pd_provenance provenance;
    pd_model_version *predecessor; /* may be NULL */
} pd_version_source;

/* Takes the model, and leaves *flat empty. The result has one reference. */
pd_model_version *pd_model_version_make(pd_flat_model *flat, const pd_version_source *source, pd_error *err);

/* NULL if it has not been built yet. Any thread may ask. */
const pd_variant *pd_model_version_find_variant(const pd_model_version *version, pd_bytes sampling);

const pd_variant *pd_model_version_build_variant(pd_model_version *version, pd_bytes sampling, pd_error *err);

/* The caller owns the plan, and frees it before releasing the version. */
pd_plan *pd_model_version_compile(pd_model_version *version, const pd_variant *variant, const pd_shape shapes[],
                                  pd_error *err);

pd_model_version *pd_model_version_retain(pd_model_version *version);

/* Accepts NULL. */
void pd_model_version_release(pd_model_version *version);

#endif
