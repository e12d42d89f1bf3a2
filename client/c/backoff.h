/* Spares an overloaded daemon the requests that it would only refuse: reading one can cost a tenth of computing it.
 *
 * When a submitted request is collected as refused while earlier ones like it still wait, more of the same are refused
 * here, with the daemon's own reply, until half of those have been answered. The other half keeps the daemon busy. No
 * clock is involved, so a caller with nothing outstanding always reaches the daemon.
 *
 * Only a caller with a time-out has asked for load to be shed, so no other backs off. */
#ifndef PD_CLIENT_BACKOFF_H
#define PD_CLIENT_BACKOFF_H

#include "client/c/link.h"

/* Of one call site. Starts as {0}. */
typedef struct {
    pd_ticket until;   /* it refuses while this one is awaited; 0 for none */
    pd_ticket alike;   /* the site's later requests all have the present form */
    pd_ticket heeded;  /* refusals up to this one tell nothing new */
    pd_buffer refusal; /* the reply's body */
} pd_backoff;

/* For when the site's requests change their form, since a smaller one might be accepted. */
void pd_backoff_reset(pd_backoff *backoff, const pd_tickets *tickets);

/* For a slot whose reply is OVERLOADED. */
void pd_backoff_note_refusal(pd_backoff *backoff, const pd_tickets *tickets, const pd_slot *refused);

/* True if it has answered the new slot, whose request must then not be sent. */
bool pd_backoff_refuses(pd_backoff *backoff, pd_link *link, const pd_slot *slot);

#endif
