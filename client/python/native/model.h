/* _native.Model: a handle on one model, which opens it on each lane that its calls take. */
#ifndef PD_PYTHON_MODEL_H
#define PD_PYTHON_MODEL_H

#include "client/python/native/pool.h"

typedef struct {
    PyObject_HEAD
    pd_pool *pool;
    char *name;
    bool is_known;
    pd_identity identity; /* as of the latest reply on any lane */
    uint64_t version;
    size_t lane_count;
    pd_model **opened; /* by lane index; NULL where it is not yet open */
} pd_handle;

extern PyType_Spec pd_handle_spec;
extern PyTypeObject *pd_handle_type;

/* Takes note of what the latest reply on `lane`, which the caller holds, said of the model. */
void pd_handle_learn(pd_handle *handle, const pd_lane *lane);

#endif
