/* Between Python's values and libpredictd's tensors. */
#ifndef PD_ARRAYS_H
#define PD_ARRAYS_H

#include "client/python/native/python.h"

/* Whether a call's arrays carry the batch axis, or are one sample without it. */
typedef enum { PD_BATCH, PD_SAMPLE } pd_extent;

void pd_arrays_init(void);

/* Views `value` in its own type. Returns a new reference, which keeps the view valid.
 * Failure either fills in *err or sets an exception. */
PyObject *pd_array_view(PyObject *value, const pd_port *port, pd_tensor *view, pd_error *err);

/* Copies the outputs into new arrays: the only one, or a tuple of them. */
PyObject *pd_arrays_from_result(const pd_result *result, pd_extent extent);

#endif
