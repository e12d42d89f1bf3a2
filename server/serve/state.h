/* Tells a recurrent model's state from the inputs and outputs that its callers see. */
#ifndef PD_STATE_H
#define PD_STATE_H

#include <predictd.pb-c.h>

#include "common/arena.h"
#include "engine/network.h"

typedef struct {
    const pd_signature *all;
    pd_signature visible; /* without the state; points into this struct */
    pd_port visible_inputs[PD_MAX_PORTS], visible_outputs[PD_MAX_PORTS];
    size_t input_places[PD_MAX_PORTS]; /* of the visible inputs, among all */

    size_t state_count;
    size_t state_inputs[PD_MAX_PORTS], state_outputs[PD_MAX_PORTS];
    bool is_state_input[PD_MAX_PORTS], is_state_output[PD_MAX_PORTS];
} pd_ports;

/* Allocates nothing. */
bool pd_ports_pair(pd_ports *ports, const pd_signature *signature, Pd__Wire__StatePair *const pairs[], size_t count,
                   pd_error *err);

/* The shape of one environment's state, in which every free dimension is 1. */
pd_shape pd_state_shape(const pd_port *input);

/* The pairs that the import program noted for Keras's stateful layers. They live in the arena. */
bool pd_state_of_file(const pd_network *network, pd_arena *arena, Pd__Wire__StatePair ***pairs, size_t *count,
                      pd_error *err);

#endif
