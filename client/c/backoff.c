#include "client/c/backoff.h"

void pd_backoff_reset(pd_backoff *backoff, const pd_tickets *tickets)
{
    backoff->until = 0;
    backoff->alike = backoff->heeded = tickets->last;
}

static bool is_awaited(const pd_slot *slot)
{
    return slot && slot->state == PD_AWAITED;
}

static bool is_ahead(const pd_backoff *backoff, const pd_slot *slot, const pd_slot *refused)
{
    return is_awaited(slot) && slot->site == refused->site && slot->ticket > backoff->alike &&
           slot->ticket < refused->ticket;
}

/* The last of the older half of the requests that are ahead of the refused one; 0 if there are fewer than two. */
static pd_ticket middle_of_backlog(const pd_backoff *backoff, const pd_tickets *tickets, const pd_slot *refused)
{
    pd_ticket ticket = refused->ticket;
    size_t ahead = 0;

    for (size_t i = 0; i < tickets->capacity; i++)
        ahead += is_ahead(backoff, tickets->slots[i], refused);
    if (ahead < 2)
        return 0;
    for (size_t left = ahead; left >= ahead / 2;)
        left -= is_ahead(backoff, pd_tickets_find(tickets, --ticket), refused);
    return ticket;
}

void pd_backoff_note_refusal(pd_backoff *backoff, const pd_tickets *tickets, const pd_slot *refused)
{
    pd_error ignored;

    if (refused->ticket <= backoff->heeded || refused->request.size == 0) /* then it was a step, or refused here */
        return;
    backoff->heeded = tickets->last;
    backoff->until = pd_buffer_assign(&backoff->refusal, refused->reply.body, &ignored)
                         ? middle_of_backlog(backoff, tickets, refused)
                         : 0;
}

bool pd_backoff_refuses(pd_backoff *backoff, pd_link *link, const pd_slot *slot)
{
    const pd_frame refusal = {.id = slot->ticket, .body = pd_buffer_span(&backoff->refusal)};
    pd_error ignored;

    while (is_awaited(pd_tickets_find(&link->tickets, backoff->until)))
        if (!pd_link_poll(link))
            return is_awaited(slot) && pd_tickets_answer(&link->tickets, &refusal, &ignored);
    backoff->until = 0;
    return false;
}
