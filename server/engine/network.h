/* A model as the engine holds it: a checked graph and its weights.
 *
 * Threads: any number may read a network and run its plans at once. Compiling
 * adds packed weights to it, so only one thread at a time may compile it or its extensions, or extend it. */
#ifndef PD_NETWORK_H
#define PD_NETWORK_H

#include "common/error.h"
#include "common/model_limits.h"
#include "flat/model.h"

typedef struct pd_network pd_network;

/* The domain of the nodes that the daemon adds to a model. It has the heads, and the standard
 * operators as of the newest opset. Their operands are checked like any others, so a file may use it too. */
#define PD_OWN_DOMAIN "predictd"

typedef enum {
    PD_MATH_REPRODUCIBLE, /* a sample gives the same bits in any batch */
    PD_MATH_BLAS,         /* every matrix product goes through OpenBLAS, a whole batch at a time */
} pd_math;

/* The widest instruction set that kernels may use. */
typedef enum { PD_ISA_BEST, PD_ISA_AVX512, PD_ISA_AVX2, PD_ISA_PORTABLE } pd_isa;

/* As people type them, in the order of their enums. Each list ends with NULL. */
extern const char *const pd_math_names[], *const pd_isa_names[];

typedef struct {
    pd_math math;
    pd_isa isa;
    bool assume_rows; /* the user vouches that the first axis counts independent rows */

    /* With 0, the first is unlimited and the others have their defaults. */
    size_t memory_limit;       /* for the weights, and for the tensors of one sample; compiling may take twice it */
    size_t loop_limit;         /* trips of a Loop, and of those inside it, in one sample */
    size_t node_limit;         /* nodes that loops may unroll into */
    uint64_t folding_limit_ms; /* the estimated time to compute one plan's constants */
} pd_engine_options;

/* The options, with these limits. */
pd_engine_options pd_engine_limited(pd_engine_options options, const pd_model_limits *limits);

/* Sets up OpenBLAS and checks it against a known product. Call it once, before any other function here. */
bool pd_engine_start(pd_error *err);

/* The kernels in use, for logs: "avx2 kernels, OpenBLAS Zen". Not thread-safe. */
const char *pd_engine_describe(pd_isa isa);

/* Takes the model, and leaves *flat empty. Refuses any operator that the engine lacks. The caller owns the result. */
pd_network *pd_network_load(pd_flat_model *flat, const pd_engine_options *options, pd_error *err);

/* The same for a model that points into that of `base`, and whose initializers begin with its.
 * The two share their weights, packed ones too, and the result is freed with `base`. */
pd_network *pd_network_extend(pd_network *base, pd_flat_model *flat, pd_error *err);

const pd_signature *pd_network_signature(const pd_network *network);

/* What it was loaded from, unchanged. It lasts as long as the network. */
const Onnx__ModelProto *pd_network_model(const pd_network *network);

/* The value of one of the model's metadata properties, or NULL. */
const char *pd_network_metadata(const pd_network *network, const char *key);

/* The bytes that its weights and their packed forms take, with those of its extensions. */
size_t pd_network_size(const pd_network *network);

/* The elements of its float weights. */
size_t pd_network_parameter_count(const pd_network *network);

/* Compares a request's shapes, one for each input, with the declared ones.
 * Allocates nothing. A request that passes may still fail to compile. */
bool pd_network_check_shapes(const pd_network *network, const pd_shape shapes[], pd_error *err);

/* The shapes of a one-row request. False if a dimension other than the batch
 * is free, so that they cannot be known before a request comes. */
bool pd_network_sample_shapes(const pd_network *network, pd_shape shapes[]);

/* Its plans, and those of its extensions, must be freed first. Accepts NULL. */
void pd_network_free(pd_network *network);

#endif
