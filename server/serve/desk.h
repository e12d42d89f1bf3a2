/* One worker's view of the models. A desk is one version of one model; each of
 * its stations is a plan, with the jobs that wait for it.
 *
 * Everything is freed on libuv's thread pool.
 *
 * Threads: all of this belongs to one worker. */
#ifndef PD_DESK_H
#define PD_DESK_H

#include <uv.h>

#include "serve/backlog.h"
#include "serve/batcher.h"
#include "serve/stats.h"
#include "serve/version.h"

typedef struct pd_desk pd_desk;

enum { PD_DESK_BUCKETS = 256 }; /* fixed, so that installing a desk cannot fail */

/* Starts with its first four members set. */
typedef struct {
    uv_loop_t *loop;
    size_t worker;
    size_t max_plans;
    size_t arena_sizes[PD_LANES];

    pd_desk *by_name; /* a list, in that order */
    size_t count;
    uint64_t generation; /* grows when a station is withdrawn; until then, a pointer to one is good */
    uint64_t uses;
    pd_desk *buckets[PD_DESK_BUCKETS];
} pd_desks;

struct pd_station {
    pd_desk *desk;
    const pd_variant *variant;
    pd_plan *plan;
    bool owns_plan; /* otherwise its version does */
    const pd_plan_info *info;
    size_t job_limits[PD_LARGE]; /* the most samples that a job in that lane may have */
    pd_batcher batchers[PD_LARGE];
    pd_backlog backlogs[PD_LANES];

    uint64_t ran_ns;      /* about when its last run began */
    uint64_t measured_ns; /* how long its last timed run took */
    unsigned untimed_runs;

    size_t references;
    uint64_t last_use;
    pd_station *prev, *next;
    uv_work_t disposal;
};

struct pd_desk {
    pd_desks *desks;
    pd_model_version *version;
    pd_ledger *ledger;
    pd_tally *tally;
    pd_batching batching;
    size_t lone_requests; /* waiters, and jobs that came alone */

    pd_station *stations;
    size_t station_count;
    pd_plan_waiter *compiling_for, *waiters;

    size_t references;
    bool is_withdrawn;
    pd_desk *prev, *next, *next_in_bucket;
    uv_work_t disposal;
};

/* Room for a desk, or NULL. Any thread may take it, so that a change can fail before any worker has heard of it. */
pd_desk *pd_desk_reserve(void);

/* Serves `version` from now on under the ledger's name, at `desk`, which it takes from pd_desk_reserve().
 * Jobs already accepted finish on the version before. */
void pd_desks_install(pd_desks *desks, pd_desk *desk, pd_ledger *ledger, pd_model_version *version,
                      const pd_batching *batching);

void pd_desks_remove(pd_desks *desks, const char *name);

void pd_desks_clear(pd_desks *desks);

/* An unknown name's error lists the known ones. */
pd_desk *pd_desks_find(pd_desks *desks, const char *name, pd_error *err);

/* The station for requests of these shapes, and the samples in one; NULL if there is none yet. */
pd_station *pd_desk_find_station(pd_desk *desk, const pd_variant *variant, const pd_shape shapes[], size_t *samples);

/* Takes over the plan, and `station`, which is room from malloc(). */
void pd_desk_adopt_plan(pd_desk *desk, pd_station *station, pd_variant_plan plan);

void pd_desk_release(pd_desk *desk);

/* False, with the reason, if the model's queue is full. The backlogs of others never fill it for a lone request. */
bool pd_desk_has_room(const pd_desk *desk, const pd_caller *caller, pd_error *err);

static inline void pd_station_retain(pd_station *station)
{
    station->references++;
    station->last_use = ++station->desk->desks->uses;
}

void pd_station_release(pd_station *station);

#endif
