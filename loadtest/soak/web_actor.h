/* A client on HTTP and JSON. At each turn it makes a prediction and a step of a sequence, and checks both. */
#ifndef SOAK_WEB_ACTOR_H
#define SOAK_WEB_ACTOR_H

#include <stdio.h>

#include "loadtest/soak/mix.h"

/* Starts with its first two members set. */
typedef struct {
    soak_mix *mix;
    const pd_address *address;

    FILE *stream;
    uint64_t sequence; /* outlives the connection */
    soak_episode state;
} soak_web_actor;

/* Connects if need be. */
bool soak_web_actor_turn(soak_web_actor *actor, pd_error *err);

/* Ends its sequence, if it is connected or can connect. */
void soak_web_actor_leave(soak_web_actor *actor);

#endif
