/* Checks a network against what the learner's own framework computed, before it serves anyone. */
#ifndef PD_PROBE_H
#define PD_PROBE_H

#include <predictd.pb-c.h>

#include "engine/network.h"

/* Compiles, so no other thread may know of the network yet. */
bool pd_probe(pd_network *network, const Pd__Wire__Update *update, pd_error *err);

#endif
