/* Takes a model file through all that the daemon does with one, in this process and under small limits.
 * A refusal is fine at any point. A finding aborts. */
#ifndef PD_FUZZ_EXERCISE_H
#define PD_FUZZ_EXERCISE_H

#include <predictd.pb-c.h>

#include "engine/network.h"
#include "tests/fuzz/model/dice.h"

typedef struct {
    unsigned seed;                      /* chooses the engine's options, the free dimensions and the inputs */
    const Pd__Wire__Agent *agent;       /* or NULL */
    const Pd__Wire__Sampling *sampling; /* or NULL */
} exercise_options;

extern const pd_model_limits exercise_limits;

void exercise_start(void);

void exercise_file(const void *data, size_t size, const exercise_options *chosen);

/* Compiles it for some shapes, and tries the plan. False if it is refused. */
bool exercise_network(pd_network *network, const pd_engine_options *options, dice *d, pd_error *err);

/* A refusal must give its reason. With PREDICTD_FUZZ_VERBOSE set, this prints it. */
void exercise_outcome(bool ok, const pd_error *err);

#endif
