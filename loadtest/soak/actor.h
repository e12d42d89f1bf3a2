/* A client on libpredictd. At each turn it checks the replies to its last burst of requests, and sends another. */
#ifndef SOAK_ACTOR_H
#define SOAK_ACTOR_H

#include "loadtest/soak/mix.h"
#include "predictd.h"

enum { SOAK_BURST_MAX = 1536, SOAK_EPISODES = 24 };

typedef struct {
    pd_ticket ticket;
    soak_question question;
} soak_request;

/* Starts with its first two members set. */
typedef struct {
    soak_mix *mix;
    const pd_address *address;

    pd_client *client;
    pd_model *models[SOAK_MODELS];
    pd_sampler *sampler;
    pd_episode *episodes[SOAK_EPISODES];
    soak_episode states[SOAK_EPISODES];
    soak_request burst[SOAK_EPISODES + SOAK_BURST_MAX];
    size_t burst_size;
} soak_actor;

/* Connects if need be. */
bool soak_actor_turn(soak_actor *actor, pd_error *err);

void soak_actor_hang_up(soak_actor *actor);

#endif
