/* Has every thread of the crew do something at its next look at its mail, which it takes during long runs too.
 *
 * Threads: the main thread's, but for visit(). */
#ifndef PD_ROLL_CALL_H
#define PD_ROLL_CALL_H

#include "serve/runner.h"

typedef struct pd_roll_call pd_roll_call;
typedef struct pd_summons pd_summons;

/* Starts with its first four members set. */
struct pd_roll_call {
    const pd_crew *crew;
    pd_mailbox *mailbox;                             /* the main thread's */
    void (*visit)(pd_roll_call *call, size_t index); /* on that runner's thread; may be NULL */
    void (*done)(pd_roll_call *call);

    pd_summons *summonses;
    size_t missing; /* the threads that have yet to answer */
};

/* Once the crew is complete. */
bool pd_roll_call_prepare(pd_roll_call *call, pd_error *err);

/* The last one must be done. */
void pd_roll_call_start(pd_roll_call *call);

bool pd_roll_call_awaits(const pd_roll_call *call, size_t index);

/* Once the crew has stopped, and its last mail has been opened. Accepts {0}. */
void pd_roll_call_free(pd_roll_call *call);

#endif
