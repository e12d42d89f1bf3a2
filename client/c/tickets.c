#include "client/c/tickets.h"

#include <stdlib.h>
#include <utlist.h>

static pd_slot **place_of(const pd_tickets *tickets, pd_ticket ticket)
{
    return &tickets->slots[ticket & (tickets->capacity - 1)];
}

/* Tickets that differ modulo a power of two also differ modulo its double. */
static bool grow(pd_tickets *tickets, pd_error *err)
{
    const pd_tickets old = *tickets;
    size_t capacity = old.capacity ? 2 * old.capacity : 8;
    pd_slot **slots = calloc(capacity, sizeof *slots);

    if (!slots)
        return pd_fail_memory(err);
    tickets->slots = slots;
    tickets->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            *place_of(tickets, old.slots[i]->ticket) = old.slots[i];
    free(old.slots);
    return true;
}

pd_slot *pd_tickets_issue(pd_tickets *tickets, pd_call_site *site, pd_error *err)
{
    if (2 * tickets->count >= tickets->capacity && !grow(tickets, err))
        return NULL;

    pd_slot *slot = tickets->spare ? tickets->spare : calloc(1, sizeof *slot);
    if (!slot) {
        pd_fail_memory(err);
        return NULL;
    }
    tickets->spare = slot->next;
    do
        tickets->last++;
    while (*place_of(tickets, tickets->last));
    *place_of(tickets, tickets->last) = slot;
    tickets->count++;
    slot->ticket = tickets->last;
    slot->state = PD_AWAITED;
    slot->site = site;
    slot->request.size = 0;
    return slot;
}

static void make_ready(pd_tickets *tickets, pd_slot *slot, pd_slot_state state)
{
    slot->state = state;
    DL_APPEND(tickets->ready, slot);
}

bool pd_tickets_answer(pd_tickets *tickets, const pd_frame *reply, pd_error *err)
{
    pd_slot *slot = pd_tickets_find(tickets, reply->id);

    if (!slot || slot->state != PD_AWAITED)
        return true;
    if (!pd_buffer_assign(&slot->body, reply->body, err) || !pd_buffer_assign(&slot->data, reply->data, err))
        return false;
    slot->reply = *reply;
    slot->reply.body.data = slot->body.data;
    slot->reply.data.data = slot->data.data;
    make_ready(tickets, slot, PD_ANSWERED);
    return true;
}

void pd_tickets_await_again(pd_tickets *tickets, pd_slot *slot)
{
    DL_DELETE(tickets->ready, slot);
    slot->state = PD_AWAITED;
}

void pd_tickets_lose(pd_tickets *tickets, pd_slot *slot)
{
    if (slot->state == PD_AWAITED)
        make_ready(tickets, slot, PD_LOST);
}

void pd_tickets_lose_all(pd_tickets *tickets)
{
    for (size_t i = 0; i < tickets->capacity; i++)
        if (tickets->slots[i])
            pd_tickets_lose(tickets, tickets->slots[i]);
}

void pd_tickets_release(pd_tickets *tickets, pd_slot *slot)
{
    if (slot->state != PD_AWAITED)
        DL_DELETE(tickets->ready, slot);
    *place_of(tickets, slot->ticket) = NULL;
    tickets->count--;
    LL_PREPEND(tickets->spare, slot);
}

void pd_tickets_release_site(pd_tickets *tickets, const pd_call_site *site)
{
    for (size_t i = 0; i < tickets->capacity; i++)
        if (tickets->slots[i] && tickets->slots[i]->site == site)
            pd_tickets_release(tickets, tickets->slots[i]);
}

static void free_slot(pd_slot *slot)
{
    if (!slot)
        return;
    free(slot->request.data);
    free(slot->body.data);
    free(slot->data.data);
    free(slot);
}

void pd_tickets_free(pd_tickets *tickets)
{
    pd_slot *slot, *next;

    for (size_t i = 0; i < tickets->capacity; i++)
        free_slot(tickets->slots[i]);
    LL_FOREACH_SAFE (tickets->spare, slot, next)
        free_slot(slot);
    free(tickets->slots);
}
