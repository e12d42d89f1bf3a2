/* Turns a model file of any format that we know into flat ONNX (see flat/model.h). */
#ifndef PD_IMPORT_H
#define PD_IMPORT_H

#include <stdio.h>

#include "common/error.h"
#include "common/model_limits.h"

/* A NULL path means stdin, and then no other file is opened. A refusal writes nothing. */
bool pd_import(const char *path, const pd_model_limits *limits, FILE *out, pd_error *err);

#endif
