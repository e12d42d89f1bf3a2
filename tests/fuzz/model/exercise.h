/* Takes a model file through all that the daemon does with one, in this process and under small limits.
 * A refusal is fine at any point. A finding aborts. */
#ifndef PD_FUZZ_EXERCISE_H
#define PD_FUZZ_EXERCISE_H

#include <predictd.pb-c.h>

#include "common/util.h"

typedef struct {
    unsigned seed;                      /* chooses the engine's options, the free dimensions and the inputs */
    const Pd__Wire__Agent *agent;       /* or NULL */
    const Pd__Wire__Sampling *sampling; /* or NULL */
} exercise_options;

void exercise_start(void);

void exercise_file(const void *data, size_t size, const exercise_options *chosen);

#endif
