/* A lane is one connection, which threads take turns to hold.
 *
 * Threads: the GIL guards every field, so holding a lane costs no atomic
 * operation. The holder alone uses `client`, and gives up the GIL only if
 * libpredictd has to wait. Between a call on `client` and any use of Python
 * comes pd_lane_regain_gil(). */
#ifndef PD_LANE_H
#define PD_LANE_H

#include "client/python/native/python.h"

#include <pthread.h>
#include <semaphore.h>

/* Something whose Python object is gone. */
typedef struct pd_litter {
    pd_ticket ticket;
    pd_sampler *sampler;
    pd_episode *episode;
    pd_model *model;
    struct pd_litter *next;
} pd_litter;

typedef struct pd_lane {
    struct pd_lane *next;
    size_t index;        /* in its pool */
    pd_client *client;   /* NULL before it connects and after it closes */
    uint64_t timeout_us; /* of a call */
    bool is_held, is_closed;
    pthread_t thread;       /* that holds it, or held it last */
    PyThreadState *resting; /* the holder, while it is without the GIL */
    size_t tickets;         /* that Pending objects have yet to collect */
    pthread_t submitter;    /* of those tickets */
    size_t episodes;        /* whose state is on this connection */
    pthread_t keeper;       /* which began those episodes */
    pd_litter *litter;      /* dropped while the lane was held; oldest first, so a model follows its users */
    size_t waiters;
    sem_t vacated;
} pd_lane;

/* How many fork() calls lie between the process that imported the package and this one. */
extern unsigned pd_fork_depth;

bool pd_lanes_init(void);

/* NULL, with no exception, when out of memory. */
pd_lane *pd_lane_new(size_t index);
void pd_lane_free(pd_lane *lane);

static inline void pd_lane_hold(pd_lane *lane)
{
    lane->is_held = true;
    lane->thread = pthread_self();
}

/* Waits for another thread to let go, then holds it. A timeout of 0 is no limit. */
bool pd_lane_await(pd_lane *lane, uint64_t timeout_us, pd_error *err);

/* The caller holds it. */
bool pd_lane_connect(pd_lane *lane, const char *address, pd_options options, pd_error *err);

static inline void pd_lane_regain_gil(pd_lane *lane)
{
    if (lane->resting) {
        PyEval_RestoreThread(lane->resting);
        lane->resting = NULL;
    }
}

void pd_lane_release(pd_lane *lane);

/* These two never wait: if the lane is held, its holder does the work on leaving. */
void pd_lane_discard(pd_lane *lane, pd_litter litter);
void pd_lane_close(pd_lane *lane);

/* Something that is opened once on each lane that needs it. Starts as {0}. */
typedef struct {
    size_t count;
    void **items; /* by lane index */
} pd_per_lane;

static inline void *pd_per_lane_get(const pd_per_lane *list, const pd_lane *lane)
{
    return lane->index < list->count ? list->items[lane->index] : NULL;
}

bool pd_per_lane_reserve(pd_per_lane *list, const pd_lane *lane, pd_error *err);

#define pd_fail_closed(err) pd_fail(err, PD_UNAVAILABLE, "this client has been closed")

#endif
