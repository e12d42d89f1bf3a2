/* _native.Sampler, a stream of draws; and Model.sample(), which needs none. */
#ifndef PD_PYTHON_SAMPLER_H
#define PD_PYTHON_SAMPLER_H

#include "client/python/native/call.h"

extern PyType_Spec pd_drawing_spec, pd_stream_spec;
extern PyTypeObject *pd_drawing_type;

PyObject *pd_handle_sample(pd_handle *handle, pd_arguments arguments, pd_purpose purpose, pd_extent extent);

#endif
