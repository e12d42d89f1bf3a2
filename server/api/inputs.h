/* Matches a Predict's inputs to a model's. */
#ifndef PD_INPUTS_H
#define PD_INPUTS_H

#include "proto/message.h"
#include "serve/job.h"
#include "serve/state.h"
#include "serve/version.h"

/* The arrays are in the model's order, and include the state. */
typedef struct {
    pd_ports ports;
    size_t rows; /* of an episode, or 1. If there are more, `shapes` are those of one */
    pd_shape shapes[PD_MAX_PORTS];
    pd_route routes[PD_MAX_PORTS]; /* not yet those of the state */
    size_t size;                   /* of the request's data */
} pd_inputs;

/* Allocates nothing. */
bool pd_inputs_read(pd_inputs *inputs, const Pd__Wire__Predict *predict, const pd_model_version *version,
                    const pd_variant *variant, pd_error *err);

#endif
