/* Turns the public structs that describe an agent into their messages.
 *
 * The messages live in the arena, and point into the structs. */
#ifndef PD_CLIENT_AGENT_H
#define PD_CLIENT_AGENT_H

#include "client/c/predictd.h"
#include "common/arena.h"
#include "proto/message.h"

/* These set the members of `predict` that are theirs. */
bool pd_sampling_to_wire(const pd_sampling *sampling, Pd__Wire__Predict *predict, pd_arena *arena, pd_error *err);
bool pd_episode_to_wire(const pd_episode_options *options, Pd__Wire__Predict *predict, pd_arena *arena, pd_error *err);

Pd__Wire__Agent *pd_agent_to_wire(const pd_agent *agent, pd_arena *arena, pd_error *err);

#endif
