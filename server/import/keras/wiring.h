/* How a functional model's configuration says which tensor goes where.
 *
 * Each call of a layer is a node, and a tensor is referred to by its layer's
 * name, the node's number and the output's number. */
#ifndef PD_IMPORT_WIRING_H
#define PD_IMPORT_WIRING_H

#include "import/keras/call.h"

typedef struct {
    const char *layer;
    const char *key; /* if a dictionary holds it; else NULL */
    int64_t node, output;
} pd_reference;

typedef struct {
    size_t count;
    pd_reference *at;
} pd_references;

/* The references in an item, at any depth. */
pd_references pd_references_in(pd_job *job, const pd_item *item);

/* Calls the layers that the model's outputs depend on, and returns those outputs. */
pd_values pd_run_wiring(pd_call *call, pd_values inputs);

#endif
