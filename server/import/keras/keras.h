/* Converts the models that Keras 2 and 3 save into ONNX. */
#ifndef PD_IMPORT_KERAS_H
#define PD_IMPORT_KERAS_H

#include <stdio.h>

#include "import/onnx/messages.h"

/* The files in a .keras archive or folder. */
#define PD_KERAS_CONFIG "config.json"
#define PD_KERAS_METADATA "metadata.json"
#define PD_KERAS_WEIGHTS "model.weights.h5"

Onnx__ModelProto *pd_keras_from_parts(pd_job *job, pd_bytes config, pd_bytes metadata, pd_bytes weights);

Onnx__ModelProto *pd_keras_from_hdf5(pd_job *job, pd_bytes file);

/* Prints the layers and functions that can be converted, as a Markdown list. */
void pd_keras_list(FILE *out);

#endif
