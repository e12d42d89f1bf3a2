/* Writes out what a builder holds as an ONNX model. */
#ifndef PD_IMPORT_EXPORT_H
#define PD_IMPORT_EXPORT_H

#include "import/graph/builder.h"

/* The first dimension of the first input is declared as "batch" wherever it occurs. */
Onnx__ModelProto *pd_export(pd_builder *builder, const char *name);

void pd_set_metadata(pd_job *job, Onnx__ModelProto *model, const char *key, const char *value);

#endif
