#include "serve/version.h"

#include <stdlib.h>

#include "common/hash.h"

static bool load(pd_model_version *version, pd_bytes onnx, const pd_engine_options *options, pd_error *err)
{
    pd_shape shapes[PD_MAX_PORTS];

    version->network = pd_network_load(onnx, options, err);
    if (!version->network)
        return false;
    if (pd_network_sample_shapes(version->network, shapes)) {
        version->row_plan = pd_plan_compile(version->network, shapes, err);
        if (!version->row_plan)
            return false;
    }
    version->fingerprint = pd_hash(onnx.data, onnx.size, 0);
    version->size = pd_network_size(version->network);
    return true;
}

pd_model_version *pd_model_version_make(pd_bytes onnx, const pd_engine_options *options,
                                        const pd_provenance *provenance, pd_error *err)
{
    pd_model_version *version = malloc(sizeof *version);

    if (!version) {
        pd_fail_memory(err);
        return NULL;
    }
    *version = (pd_model_version){.provenance = *provenance, .references = 1, .compiling = PTHREAD_MUTEX_INITIALIZER};
    if (load(version, onnx, options, err))
        return version;
    pd_model_version_release(version);
    return NULL;
}

pd_plan *pd_model_version_compile(pd_model_version *version, const pd_shape shapes[], pd_error *err)
{
    pthread_mutex_lock(&version->compiling);
    pd_plan *plan = pd_plan_compile(version->network, shapes, err);
    pthread_mutex_unlock(&version->compiling);
    return plan;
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
    pd_plan_free(version->row_plan);
    pd_network_free(version->network);
    free(version);
}
