/* _native.Model: a handle on one model, which opens it on each lane that its calls take. */
#ifndef PD_PYTHON_MODEL_H
#define PD_PYTHON_MODEL_H

#include "client/python/native/pool.h"

typedef struct {
    pd_model *model;
    uint64_t revision; /* of the handle, when the model was last described */
} pd_opened;

typedef struct {
    PyObject_HEAD
    pd_pool *pool;
    char *name;
    bool is_known;
    pd_identity identity; /* as of the latest reply on any lane */
    uint64_t version;
    uint64_t revision;        /* counts the versions published through it */
    pd_per_lane models;       /* of pd_opened */
    PyObject *drawings[2][2]; /* sample()'s latest, by whether it is deterministic and whether it is seeded */
} pd_handle;

extern PyType_Spec pd_handle_spec;
extern PyTypeObject *pd_handle_type;

/* Opens the model on `lane`, which the caller holds, or brings it up to date. */
pd_model *pd_handle_model(pd_handle *handle, pd_lane *lane, pd_error *err);

/* It must have been opened there. */
static inline pd_model *pd_handle_opened(const pd_handle *handle, const pd_lane *lane)
{
    return ((pd_opened *)handle->models.items[lane->index])->model;
}

/* Takes note of what the latest reply on `lane`, which the caller holds, said of the model. */
void pd_handle_learn(pd_handle *handle, const pd_lane *lane);

#endif
