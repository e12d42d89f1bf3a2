/* How a recurrent layer reads its arguments, which wrappers do alike. */
#ifndef PD_IMPORT_RECURRENT_H
#define PD_IMPORT_RECURRENT_H

#include "import/keras/call.h"

pd_values pd_initial_states(pd_call *call);

/* The mask that the layer computes with, or NULL. */
pd_value *pd_sequence_mask(pd_call *call);

/* The mask of the sequence that it returns, or NULL. */
pd_value *pd_mask_passed_on(pd_call *call);

#endif
