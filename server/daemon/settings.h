/* The daemon's settings: the defaults, then the file, then the command line. */
#ifndef PD_SETTINGS_H
#define PD_SETTINGS_H

#include <predictd.pb-c.h>

#include "api/access.h"
#include "common/arena.h"
#include "common/model_limits.h"
#include "daemon/flags.h"
#include "proto/address.h"

enum { PD_MAX_LISTENERS = 16, PD_MAX_WORKERS = 1024 };

typedef struct {
    size_t count;
    pd_address items[PD_MAX_LISTENERS];
} pd_address_list;

typedef struct {
    size_t count;
    int items[PD_MAX_WORKERS];
} pd_cpu_list;

/* A choice is held as the number of its enum. */
typedef struct pd_model_settings {
    const char *name;
    const char *file; /* absolute */
    uint64_t window_us, max_batch, max_queue;
    uint64_t policy; /* pd_batch_policy */
    uint64_t math;   /* pd_math */
    uint64_t assume_rows;
    Pd__Wire__Agent *agent; /* NULL if the file gives none; in the arena */
    bool is_from_flags, is_from_folder;
    struct pd_model_settings *prev, *next;
} pd_model_settings;

typedef struct {
    pd_address_list listen;
    uint64_t socket_mode;
    pd_user_list publishers;
    const char *token_file, *publish_token_file;
    uint64_t auth_timeout_ms;
    pd_access access; /* made from those four */
    const char *model_folder;
    uint64_t workers;
    pd_cpu_list cpus;
    uint64_t wait; /* pd_wait_mode */
    uint64_t isa;  /* pd_isa */
    uint64_t arena_mb;
    uint64_t drain_timeout_ms, stall_timeout_ms, sequence_idle_ms;
    uint64_t max_connections, max_frame_mb, max_queued_mb, max_plans, max_heads, max_episodes, max_episode_mb;
    uint64_t max_outstanding, max_outstanding_mb;
    pd_model_limits model_limits;

    pd_model_settings model_defaults;
    pd_model_settings *models;
    const char *folder; /* where relative paths start; NULL for the working folder */
    pd_arena arena;     /* holds the paths and the models' settings */
} pd_settings;

/* The caller owns the result. */
pd_settings *pd_settings_load(const pd_flags *flags, pd_error *err);

/* Accepts NULL. */
void pd_settings_free(pd_settings *settings);

pd_model_settings *pd_settings_find_model(const pd_settings *settings, const char *name);

/* The model of that name, added with the defaults if it is new. */
pd_model_settings *pd_settings_model(pd_settings *settings, const char *name, pd_error *err);

/* Makes `path` absolute, starting from `folder`, or from the working folder if that is NULL. */
const char *pd_settings_path(pd_settings *settings, const char *folder, const char *path, pd_error *err);

/* Fails for an address beyond loopback, unless there is a token. */
bool pd_settings_check_guarded(const pd_settings *settings, const pd_address *address, pd_error *err);

bool pd_check_model_name(const char *name, pd_error *err);

#endif
