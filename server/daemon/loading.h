/* Loads all the models that the settings name, several at a time, on libuv's
 * thread pool, and brings the registry into line with them: wholly or not at all.
 *
 * Threads: the main thread's. */
#ifndef PD_LOADING_H
#define PD_LOADING_H

#include "daemon/settings.h"
#include "serve/registry.h"

/* `failure` is NULL, or the first of them. Each has been logged. */
typedef void pd_loaded_fn(void *context, const pd_error *failure);

/* Borrows the settings until done() is called. */
void pd_load_models(uv_loop_t *loop, const pd_settings *settings, pd_registry *registry, pd_loaded_fn *done,
                    void *context);

/* The settings, as the parts below take them. */
pd_engine_options pd_engine_options_of(const pd_settings *settings, const pd_model_settings *model);
pd_batching pd_batching_of(const pd_model_settings *model);

#endif
