/* Reads the settings and their models again, and puts them in force: wholly or not at all.
 *
 * Threads: the main thread's. */
#ifndef PD_RELOAD_H
#define PD_RELOAD_H

#include "daemon/roll_call.h"
#include "daemon/service.h"
#include "daemon/sockets.h"
#include "serve/registry.h"

typedef struct pd_team pd_team;

/* `failure` is NULL on success, and has been logged otherwise. */
typedef void pd_reloaded_fn(void *context, const pd_error *failure);

/* Starts with the members above `pending` set, and then pd_reloader_prepare(). */
typedef struct {
    uv_loop_t *loop;
    const pd_flags *flags;
    pd_registry *registry;
    pd_team *team;
    const pd_sockets *sockets;
    pd_service *service;
    pd_settings *settings; /* those in force; owned */

    pd_settings *pending;
    pd_reloaded_fn *done; /* NULL unless a reload is under way */
    void *context;
    pd_roll_call roll_call;
} pd_reloader;

/* Once the team has started. */
bool pd_reloader_prepare(pd_reloader *reloader, pd_error *err);

/* One at a time. Calls done(), perhaps at once, when every thread has the outcome. */
void pd_reloader_start(pd_reloader *reloader, pd_reloaded_fn *done, void *context);

void pd_reloader_free(pd_reloader *reloader);

#endif
