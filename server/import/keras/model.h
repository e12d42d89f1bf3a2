/* The inputs and outputs of a Sequential or functional model. */
#ifndef PD_IMPORT_MODEL_H
#define PD_IMPORT_MODEL_H

#include "import/keras/call.h"

typedef struct {
    size_t count;
    pd_port *at;
} pd_ports;

/* A Sequential model that was never built has none. */
pd_ports pd_model_inputs(const pd_layer *model);

const char *pd_model_output_name(const pd_layer *model, size_t index);

#endif
