#include "daemon/roll_call.h"

#include <stdlib.h>

struct pd_summons {
    pd_mail mail; /* there and back */
    pd_roll_call *call;
    bool is_away;
};

static void on_return(pd_mail *mail)
{
    pd_summons *summons = PD_CONTAINER(mail, pd_summons, mail);

    summons->is_away = false;
    if (--summons->call->missing == 0)
        summons->call->done(summons->call);
}

static void on_arrival(pd_mail *mail)
{
    pd_summons *summons = PD_CONTAINER(mail, pd_summons, mail);
    pd_roll_call *call = summons->call;

    if (call->visit)
        call->visit(call, (size_t)(summons - call->summonses));
    mail->open = on_return;
    pd_mailbox_post(call->mailbox, mail);
}

bool pd_roll_call_prepare(pd_roll_call *call, pd_error *err)
{
    call->summonses = calloc(call->crew->count, sizeof *call->summonses);
    return call->summonses || pd_fail_memory(err);
}

void pd_roll_call_start(pd_roll_call *call)
{
    call->missing = call->crew->count;
    for (size_t i = 0; i < call->crew->count; i++) {
        call->summonses[i] = (pd_summons){.mail.open = on_arrival, .call = call, .is_away = true};
        pd_mailbox_post(&call->crew->runners[i]->mailbox, &call->summonses[i].mail);
    }
}

bool pd_roll_call_awaits(const pd_roll_call *call, size_t index)
{
    return call->summonses[index].is_away;
}

void pd_roll_call_free(pd_roll_call *call)
{
    free(call->summonses);
}
