#include "serve/mailbox.h"

#include <utlist.h>

#include "common/util.h"

static void open_all(uv_async_t *bell)
{
    pd_mailbox *mailbox = PD_CONTAINER(bell, pd_mailbox, bell);
    pd_mail *all, *mail, *next;

    pthread_mutex_lock(&mailbox->lock);
    all = mailbox->mail;
    mailbox->mail = NULL;
    pthread_mutex_unlock(&mailbox->lock);

    DL_FOREACH_SAFE (all, mail, next)
        mail->open(mail);
}

bool pd_mailbox_open(pd_mailbox *mailbox, uv_loop_t *loop, pd_error *err)
{
    *mailbox = (pd_mailbox){.lock = PTHREAD_MUTEX_INITIALIZER};

    int status = uv_async_init(loop, &mailbox->bell, open_all);
    return status == 0 || pd_fail(err, PD_SYSTEM, "cannot make a mailbox: %s", uv_strerror(status));
}

void pd_mailbox_post(pd_mailbox *mailbox, pd_mail *mail)
{
    /* Rung under the lock, or the last mail could close the bell before it rings. */
    pthread_mutex_lock(&mailbox->lock);
    DL_APPEND(mailbox->mail, mail);
    uv_async_send(&mailbox->bell);
    pthread_mutex_unlock(&mailbox->lock);
}

void pd_mailbox_close(pd_mailbox *mailbox)
{
    uv_close((uv_handle_t *)&mailbox->bell, NULL);
}
