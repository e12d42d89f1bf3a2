/* Matches a call's arguments to a model's inputs, in the ways that Keras and Python allow. */
#ifndef PD_INPUTS_H
#define PD_INPUTS_H

#include "client/python/native/arrays.h"

/* As METH_FASTCALL | METH_KEYWORDS passes them. */
typedef struct {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords; /* a tuple that names the values after those, or NULL */
} pd_arguments;

typedef struct {
    const pd_model_info *model;
    pd_extent extent;
    size_t count;
    PyObject *owners[PD_MAX_PORTS]; /* of the tensors' data */
    pd_tensor tensors[PD_MAX_PORTS];
} pd_inputs;

/* Failure either fills in *err or sets an exception. Call pd_inputs_release() in any case. */
bool pd_inputs_gather(pd_inputs *inputs, const pd_model_info *model, pd_arguments arguments, pd_extent extent,
                      pd_error *err);

static inline void pd_inputs_release(pd_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        Py_XDECREF(inputs->owners[i]);
}

#endif
