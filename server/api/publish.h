/* Passes Publish, Unload and Reload to the main thread, and their outcome back to the client. */
#ifndef PD_PUBLISH_H
#define PD_PUBLISH_H

#include "api/request.h"

typedef enum { PD_PUBLISH, PD_UNLOAD, PD_RELOAD } pd_change_kind;

struct pd_change {
    /* For the main thread to read. */
    pd_change_kind kind;
    const char *model; /* empty for a reload */
    pd_span update;    /* a packed Update */
    const pd_peer *peer;

    /* For it to use until pd_change_finish(). */
    pd_mail mail;
    void *context;
    pd_change *prev, *next;

    pd_error outcome;
    pd_request request;
};

/* True means that the request will be answered; after false, the caller answers with *err. */
bool pd_api_change(const pd_request *request, pd_change_kind kind, const char *model, pd_error *err);

/* From the main thread, once every worker has the change. `failure` is NULL for success. */
void pd_change_finish(pd_change *change, const pd_error *failure);

#endif
