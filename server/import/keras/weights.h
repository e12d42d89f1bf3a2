/* Fills the variables that a model's layers have declared. A variable too many or too few is refused. */
#ifndef PD_IMPORT_WEIGHTS_H
#define PD_IMPORT_WEIGHTS_H

#include "import/keras/h5.h"
#include "import/keras/layer.h"

/* From the weights of a .keras archive, where each layer has a path. */
void pd_load_weights_by_path(pd_layer *model, pd_hdf5 *file);

/* From a whole model in an .h5 file, where each top-level layer has one flat list. */
void pd_load_weights_in_order(pd_layer *model, pd_hdf5 *file);

#endif
