/* Turns libpredictd's descriptions into tuples, in the field order of the classes in _info.py. */
#ifndef PD_DESCRIBE_H
#define PD_DESCRIBE_H

#include "client/python/native/python.h"

PyObject *pd_describe_model(const pd_model_info *model);
PyObject *pd_describe_models(const pd_model_list *list);
PyObject *pd_describe_status(const pd_status *status);

#endif
