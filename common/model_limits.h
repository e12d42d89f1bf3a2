/* What a model may cost. Each limit is a setting of the daemon and a flag of predictctl, both made from these tables.
 */
#ifndef PD_MODEL_LIMITS_H
#define PD_MODEL_LIMITS_H

#include <stdint.h>

/* X(KEY, FLAG, DEFAULT, MOST, HELP). The least is 1. */
#define PD_IMPORT_LIMITS(X)                                                                               \
    X(max_import_mb, "max-import-mb", 8192, 1048576, "Memory to read one model file")                     \
    X(max_unpacked_mb, "max-unpacked-mb", 2048, 1048576, "The unpacked size of a .keras archive")         \
    X(max_nodes, "max-nodes", 1000000, 1000000000, "Operators or layers in one model")                    \
    X(max_nesting, "max-nesting", 32, 256, "Levels of subgraphs, functions or models inside one another") \
    X(import_timeout_ms, "import-timeout-ms", 120000, 86400000, "The time to read one model file")

#define PD_ENGINE_LIMITS(X)                                                                                            \
    X(max_model_mb, "max-model-mb", 4096, 1048576, "Memory for a model's weights, and for its tensors in one sample")  \
    X(max_loop_trips, "max-loop-trips", 1000000, 1000000000000, "Trips of a loop, and those inside it, in one sample") \
    X(max_constants_ms, "max-constants-ms", 10000, 86400000, "The estimated time to compute a model's constants")

#define PD_MODEL_LIMITS(X) PD_IMPORT_LIMITS(X) PD_ENGINE_LIMITS(X)

/* How messages end, for the limits that are no settings. */
#define PD_RAISE_RANK "; build predictd with a higher PREDICTD_MAX_RANK"
#define PD_RAISE_PORTS "; build predictd with a higher PREDICTD_MAX_PORTS"

#define PD_LIMIT_MEMBER(key, ...) uint64_t key;
#define PD_LIMIT_DEFAULT(key, flag, initial, ...) .key = (initial),

typedef struct {
    PD_MODEL_LIMITS(PD_LIMIT_MEMBER)
} pd_model_limits;

static const pd_model_limits pd_default_model_limits = {PD_MODEL_LIMITS(PD_LIMIT_DEFAULT)};

#endif
