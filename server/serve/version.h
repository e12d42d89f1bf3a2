/* One version of a model: its network, and the plan for one row if that can be known ahead.
 *
 * Threads: shared by all, and counted. Making, compiling and freeing are slow, so never on a worker. */
#ifndef PD_MODEL_VERSION_H
#define PD_MODEL_VERSION_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/plan.h"

typedef struct {
    uint64_t origin;     /* a hash of the path that the model comes from */
    uint64_t created_us; /* when this version was written */
} pd_provenance;

typedef struct {
    pd_network *network;
    pd_plan *row_plan; /* NULL if a dimension other than the batch is free */
    uint64_t fingerprint;
    pd_provenance provenance;
    uint64_t number; /* set by the registry */
    size_t size;     /* of its weights, at load */

    atomic_size_t references;
    pthread_mutex_t compiling;
} pd_model_version;

/* Borrows the import program's flat ONNX. The result has one reference. */
pd_model_version *pd_model_version_make(pd_bytes onnx, const pd_engine_options *options,
                                        const pd_provenance *provenance, pd_error *err);

/* The caller owns the plan, and frees it before releasing the version. */
pd_plan *pd_model_version_compile(pd_model_version *version, const pd_shape shapes[], pd_error *err);

pd_model_version *pd_model_version_retain(pd_model_version *version);

/* Accepts NULL. */
void pd_model_version_release(pd_model_version *version);

#endif
