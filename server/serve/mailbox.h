/* Carries work to the thread of a libuv loop. Cheap requests never pass through one. */
#ifndef PD_MAILBOX_H
#define PD_MAILBOX_H

#include <pthread.h>
#include <uv.h>

#include "common/error.h"

/* Part of a larger struct, so that posting cannot fail. open() may free it. */
typedef struct pd_mail {
    void (*open)(struct pd_mail *mail);
    struct pd_mail *prev, *next;
} pd_mail;

typedef struct {
    uv_async_t bell;
    pthread_mutex_t lock;
    pd_mail *mail;
} pd_mailbox;

bool pd_mailbox_open(pd_mailbox *mailbox, uv_loop_t *loop, pd_error *err);

/* From any thread. Mail is opened in the order of posting. */
void pd_mailbox_post(pd_mailbox *mailbox, pd_mail *mail);

/* From its own thread, once nobody will post again. */
void pd_mailbox_close(pd_mailbox *mailbox);

#endif
