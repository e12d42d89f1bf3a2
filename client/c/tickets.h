/* The requests that a client has sent, and the replies that wait to be collected. */
#ifndef PD_CLIENT_TICKETS_H
#define PD_CLIENT_TICKETS_H

#include "client/c/buffer.h"
#include "client/c/predictd.h"

typedef struct pd_call_site pd_call_site;

typedef enum { PD_AWAITED, PD_ANSWERED, PD_LOST } pd_slot_state;

/* One request. Its ticket is the id on the wire. */
typedef struct pd_slot {
    pd_ticket ticket;
    pd_slot_state state;
    pd_call_site *site;  /* NULL unless it is a prediction */
    uint64_t generation; /* of the connection that it went to */
    pd_buffer request;   /* the whole frame, if it may have to be sent again */
    pd_frame reply;      /* points into the two buffers */
    pd_buffer body, data;
    struct pd_slot *prev, *next;
} pd_slot;

/* Starts as {0}. */
typedef struct {
    pd_slot **slots; /* by ticket modulo capacity; tickets that would collide are never issued */
    size_t capacity, count;
    pd_ticket last;
    pd_slot *ready; /* answered or lost, earliest first */
    pd_slot *spare;
} pd_tickets;

static inline pd_slot *pd_tickets_find(const pd_tickets *tickets, pd_ticket ticket)
{
    pd_slot *slot = tickets->capacity ? tickets->slots[ticket & (tickets->capacity - 1)] : NULL;

    return slot && slot->ticket == ticket ? slot : NULL;
}

pd_slot *pd_tickets_issue(pd_tickets *tickets, pd_call_site *site, pd_error *err);

/* Keeps a copy of the reply, unless its ticket has been forgotten. */
bool pd_tickets_answer(pd_tickets *tickets, const pd_frame *reply, pd_error *err);

/* For a request that is about to be sent again. */
void pd_tickets_await_again(pd_tickets *tickets, pd_slot *slot);

/* Does nothing unless it is awaited. */
void pd_tickets_lose(pd_tickets *tickets, pd_slot *slot);

/* Marks every awaited request as lost. */
void pd_tickets_lose_all(pd_tickets *tickets);

/* Ends a ticket. Its slot's buffers are reused. */
void pd_tickets_release(pd_tickets *tickets, pd_slot *slot);

void pd_tickets_release_site(pd_tickets *tickets, const pd_call_site *site);

void pd_tickets_free(pd_tickets *tickets);

#endif
