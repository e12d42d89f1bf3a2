/* Judges a connection by its bytes alone, with protobuf-c to read them. */
#ifndef PD_FUZZ_AUDIT_H
#define PD_FUZZ_AUDIT_H

#include "proto/frame.h"

typedef enum {
    STILL_OPEN,  /* every whole request must have its reply */
    HALF_CLOSED, /* by the client, and then by the daemon: the same */
    DISMISSED,   /* the daemon must have said why, and answered all up to some request */
    CUT_OFF,     /* replies may be missing */
} ending;

/* Requires also that no request has two replies, and that each prediction is right. */
void audit(pd_span sent, pd_span received, ending end, bool needs_token);

#endif
