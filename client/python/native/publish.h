/* Pool.publish() and read_whole_model(); _native.pyi has their arguments. */
#ifndef PD_PYTHON_PUBLISH_H
#define PD_PYTHON_PUBLISH_H

#include "client/python/native/lane.h"

/* The caller holds the lane. Returns the new version's number, graph and identity. */
PyObject *pd_publish_on(pd_lane *lane, PyObject *args, pd_error *err);

/* The contents of a file that can be published as it is, as an array of bytes; or else None. */
PyObject *pd_read_whole_model(PyObject *module, PyObject *path);

#endif
