/* Changes the running daemon's models, one change at a time: publishes, unloads and reloads.
 *
 * Threads: the main thread's. */
#ifndef PD_UPDATER_H
#define PD_UPDATER_H

#include "api/publish.h"
#include "daemon/reload.h"

/* Starts with its first three members set. */
typedef struct {
    uv_loop_t *loop;
    pd_registry *registry;
    pd_reloader *reloader;

    pd_change *changes;  /* waiting, oldest first */
    pd_change *changing; /* under way; a reload that a signal asked for has none */
    bool wants_reload, is_starting;

    uv_work_t work;
    pd_version_source basis;
    pd_model_version *version;
    pd_error failure;
    pd_mail settled;
} pd_updater;

/* From a worker. `updater` is a pd_updater. */
void pd_updater_post(void *updater, pd_change *change);

/* Reads the settings and their models again, soon. */
void pd_updater_reload(pd_updater *updater);

#endif
