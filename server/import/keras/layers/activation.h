/* What attention shares with the Softmax layer. */
#ifndef PD_IMPORT_ACTIVATION_H
#define PD_IMPORT_ACTIVATION_H

#include "import/keras/call.h"

/* A softmax in which only what `mask`, if any, allows takes part. Where it allows nothing, the result is uniform. */
pd_value *pd_masked_softmax(pd_value *x, pd_axes axes, pd_value *mask);

/* The same as the Softmax layer of that Keras computes it. */
pd_value *pd_softmax_layer(const pd_keras *keras, pd_value *x, pd_axes axes, pd_value *mask);

#endif
