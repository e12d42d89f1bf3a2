/* _native.Episode. Its state belongs to one connection, so it keeps to the lane that its first step took. */
#ifndef PD_PYTHON_EPISODE_H
#define PD_PYTHON_EPISODE_H

#include "client/python/native/python.h"

extern PyType_Spec pd_stepper_spec;

#endif
