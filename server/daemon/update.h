/* Makes the version that a Publish asks for.
 *
 * Threads: slow, so on the thread pool. */
#ifndef PD_UPDATE_H
#define PD_UPDATE_H

#include "proto/frame.h"
#include "serve/version.h"

/* The agent of `basis` stays unless the update has one. The result has one reference. */
pd_model_version *pd_update_apply(pd_span packed_update, const pd_version_source *basis, const pd_model_limits *limits,
                                  pd_error *err);

/* A copy of a message's bytes, which the caller frees. NULL is the empty message. */
bool pd_agent_pack(const Pd__Wire__Agent *agent, pd_bytes *packed, pd_error *err);

#endif
