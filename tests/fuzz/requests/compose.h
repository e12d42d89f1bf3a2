/* Turns a few bytes of script into a request that is well formed, and often right. */
#ifndef PD_FUZZ_COMPOSE_H
#define PD_FUZZ_COMPOSE_H

#include "tests/fuzz/requests/peer.h"

void compose_prediction(peer *self, pd_span *script);

/* Any kind but a Predict. */
void compose_other(peer *self, pd_span *script);

/* A sound envelope around the script's own bytes. */
void compose_envelope(peer *self, pd_span *script);

#endif
