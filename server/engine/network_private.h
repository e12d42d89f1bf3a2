/* What the compiler sees of a network. */
#ifndef PD_NETWORK_PRIVATE_H
#define PD_NETWORK_PRIVATE_H

#include "engine/network.h"
#include "engine/source.h"

struct pd_network {
    pd_engine_options options;
    const pd_kernels *kernels;
    pd_arena arena; /* holds everything below */
    const Onnx__ModelProto *model;
    pd_source source;
    pd_signature signature;
    struct pd_packed *packed; /* a hash table */
    size_t packed_room;       /* bytes that may still join it */
};

/* Finds the packed weights known by `key`, or adds zeroed room for them and
 * sets *is_new. NULL if the cache is full: the caller then keeps its own. */
void *pd_network_packed(pd_network *network, uint64_t key, size_t size, bool *is_new);

/* Fails with PD_BAD_INPUT, saying what an input has and what it should have. */
bool pd_fail_shape(const pd_port *port, const pd_shape *found, pd_error *err);

#endif
