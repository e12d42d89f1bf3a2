/* Normalises observations, and bounds actions. */
#ifndef PD_AGENT_TRANSFORMS_H
#define PD_AGENT_TRANSFORMS_H

#include <predictd.pb-c.h>

#include "agent/edit.h"

/* Call it in front of the model. */
bool pd_normalize_inputs(pd_edit *edit, const Pd__Wire__Agent *agent);

/* Gives the name of `action`, which `port` describes, within the bounds. */
const char *pd_bound_action(pd_edit *edit, const Pd__Wire__ActionBounds *given, const pd_port *port,
                            const char *action);

/* Refuses a setting with a value that is NaN or infinite. */
bool pd_check_finite(pd_edit *edit, const char *key, const float *values, size_t count);

/* Refuses a setting that names a port which carries the agent's state. */
bool pd_check_not_state(pd_edit *edit, const Pd__Wire__Agent *agent, const char *key, const char *name, bool is_input);

#endif
