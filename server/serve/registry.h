/* Which version each model name stands for. Changes reach the workers through their mailboxes.
 *
 * Threads: the main thread's. */
#ifndef PD_REGISTRY_H
#define PD_REGISTRY_H

#include <uthash.h>

#include "serve/runner.h"

typedef struct pd_announcement pd_announcement;

/* What the settings last said of a model, as hashes. Zeros for one that has only been published. */
typedef struct {
    uint64_t file, options, agent;
} pd_listing;

typedef struct {
    pd_ledger *ledger;         /* NULL once unloaded, unless the settings name it */
    pd_model_version *version; /* NULL once unloaded; the rest stays, so that a name never reuses a number */
    uint64_t last_number, last_fingerprint;
    pd_provenance last_provenance;
    pd_batching batching;
    pd_listing listing;
    pd_announcement *draft; /* the memory for its next change, if that is reserved */
    UT_hash_handle hh;
    char name[];
} pd_registered;

/* Starts with its first two members set. */
typedef struct {
    const pd_crew *crew;
    pd_mailbox *mailbox; /* the main thread's */
    pd_registered *by_name;
    size_t unsettled; /* changes that some worker has yet to see */
    pd_mail *on_settled;
    pd_outcomes reloads, publishes; /* counted by whoever makes them */
} pd_registry;

pd_registered *pd_registry_find(pd_registry *registry, const char *name);

/* For changing several models or none: after this, the next installing or removing of that name cannot fail. */
bool pd_registry_reserve(pd_registry *registry, const char *name, pd_error *err);

/* Undoes the reservations that are unused. */
void pd_registry_cancel_reservations(pd_registry *registry);

/* Numbers the version if it is new, and retains it. A worker sees it before any mail that is posted later. */
bool pd_registry_install(pd_registry *registry, const char *name, pd_model_version *version,
                         const pd_batching *batching, pd_error *err);

bool pd_registry_remove(pd_registry *registry, pd_registered *model, pd_error *err);

/* Opens the mail once every worker has seen every change so far, which may be at once. One at a time. */
void pd_registry_when_settled(pd_registry *registry, pd_mail *mail);

/* Tells the workers nothing. */
void pd_registry_free(pd_registry *registry);

#endif
