/* Lays out a plan's outputs: in the reply, and in an episode's state. */
#ifndef PD_OUTPUTS_H
#define PD_OUTPUTS_H

#include "api/inputs.h"

typedef struct {
    pd_route routes[PD_MAX_PORTS];
    pd_shape shapes[PD_MAX_PORTS];
    pd_tensor_list list; /* the reply's */
    size_t size;         /* of the reply's data */

    size_t state_size;
    uint64_t state_layout; /* a hash; a state carries on only where it is the same */
} pd_outputs;

/* Also routes the state's inputs. `limit` bounds the reply and the state, each. */
bool pd_outputs_lay_out(pd_outputs *outputs, pd_inputs *inputs, const pd_plan_info *plan, size_t samples, size_t limit,
                        pd_error *err);

#endif
