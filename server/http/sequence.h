/* Triton's sequences: episodes that are named by the client and outlive its connections.
 *
 * Each has a session of its own, with one episode. Its steps are applied in the order of their arrival. */
#ifndef PD_HTTP_SEQUENCE_H
#define PD_HTTP_SEQUENCE_H

#include "http/call.h"
#include "http/question.h"

typedef struct pd_sequence pd_sequence;

typedef struct pd_sequence_step {
    pd_http_call *call;
    const pd_sequence_mark *mark;
    struct pd_sequence_step *prev, *next;
} pd_sequence_step;

/* Starts with its first member set, and then pd_sequences_start(). */
typedef struct {
    pd_api *api;
    uint64_t idle_limit_ns;

    pd_sequence *by_key;
    pd_sequence *resting; /* those with no step under way, longest idle first */
    uv_timer_t timer;
} pd_sequences;

void pd_sequences_start(pd_sequences *sequences);

void pd_sequences_set_idle_limit(pd_sequences *sequences, uint64_t limit_ns);

/* On success the call's on_done() comes later, and the step must last until then. */
bool pd_sequences_take(pd_sequences *sequences, const char *model, pd_sequence_step *step, pd_arena *arena,
                       pd_error *err);

/* No step may be under way. The loop must run once more. */
void pd_sequences_stop(pd_sequences *sequences);

#endif
