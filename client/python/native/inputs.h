/* Matches a call's arguments to a model's inputs, in the ways that Keras and Python allow. */
#ifndef PD_INPUTS_H
#define PD_INPUTS_H

#include "client/python/native/arrays.h"

/* As METH_FASTCALL | METH_KEYWORDS passes them. */
typedef struct {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords; /* a tuple that names the values after those, or NULL */
    uint64_t options;   /* a bit for each keyword that is no input */
} pd_arguments;

/* The value of a keyword, which then names no input. NULL if it is absent or None. */
PyObject *pd_take_option(pd_arguments *arguments, const char *name);

/* Makes one sample's shape that of a batch of one. */
bool pd_add_batch_axis(pd_shape *shape, const pd_port *port, pd_error *err);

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
