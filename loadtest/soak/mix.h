/* What the soak's clients share: the choice of what to ask next, and the counts.
 *
 * Threads: the publisher writes `published`, and the rest belongs to the clients' one thread. */
#ifndef SOAK_MIX_H
#define SOAK_MIX_H

#include <stdatomic.h>

#include "loadtest/soak/reference.h"
#include "proto/address.h"

enum { SOAK_EPISODE_ROWS = 4 };

#define SOAK_TIMEOUT_US 300000000 /* a reply that takes longer is a hang */

typedef struct {
    const char *token;
    uint64_t seed, choices;
    _Atomic uint64_t published[SOAK_MODELS];
    uint64_t answers[PD_HTTP + 1], rows, connections, episodes;
} soak_mix;

/* The client's own copy of an episode's state. */
typedef struct {
    size_t rows, steps_left;
    float sums[SOAK_EPISODE_ROWS * SOAK_WIDTH];
} soak_episode;

uint64_t soak_choose(soak_mix *mix, uint64_t count);

/* For any model but the counter: mostly one row of a small one. */
soak_question soak_ask(soak_mix *mix);

void soak_begin_episode(soak_mix *mix, soak_episode *episode);

/* Gives the step's inputs. The question points into the episode. */
const float *soak_ask_step(soak_mix *mix, soak_episode *episode, soak_question *question);

/* Checks the answer, and counts it. */
bool soak_accept(soak_mix *mix, pd_carrier carrier, const soak_question *question, const soak_answer *answer,
                 pd_error *err);

#endif
