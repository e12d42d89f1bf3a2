/* Runs a plan in ways that show what a sanitizer alone would miss, since all of its tensors share one block. */
#ifndef PD_FUZZ_TRIAL_H
#define PD_FUZZ_TRIAL_H

#include "engine/plan.h"
#include "tests/fuzz/model/dice.h"

/* Each step may touch only its own tensors. If `is_reproducible`, a sample must also give the same
 * answer alone as between two others, whatever the arena held. A slow plan is not run. */
void try_plan(const pd_plan *plan, bool is_reproducible, dice *d);

#endif
