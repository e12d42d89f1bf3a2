/* Layers that do nothing at inference. */
#ifndef PD_IMPORT_TRAINING_H
#define PD_IMPORT_TRAINING_H

#include "import/keras/call.h"

/* Returns the input, unless the model asks for augmentation at inference too. */
pd_value *pd_skip_augmentation(pd_call *call);

#endif
