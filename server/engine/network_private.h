/* What the compiler sees of a network. */
#ifndef PD_NETWORK_PRIVATE_H
#define PD_NETWORK_PRIVATE_H

#include "engine/network.h"
#include "engine/pack_cache.h"
#include "engine/source.h"

struct pd_network {
    pd_engine_options options;
    const pd_kernels *kernels;
    pd_pack_cache *packed; /* its base's, or else `own_packed` */
    pd_pack_cache own_packed;
    pd_network *next_extension; /* a base's first */
    pd_arena arena;             /* holds everything below */
    const Onnx__ModelProto *model;
    pd_source source;
    pd_signature signature;
};

/* If the refusal is for the network's memory limit, adds which setting that is. */
void pd_advise_on_memory(pd_error *err);

/* Fails with PD_BAD_INPUT, saying what an input has and what it should have. */
bool pd_fail_shape(const pd_port *port, const pd_shape *found, pd_error *err);

#endif
