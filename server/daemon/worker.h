/* A worker thread. It reads its own connections, batches, computes and replies,
 * so a cheap request is never handed from one thread to another.
 *
 * Threads: these functions are for other threads than the worker's. */
#ifndef PD_WORKER_H
#define PD_WORKER_H

#include "api/session.h"
#include "daemon/settings.h"

typedef struct pd_team pd_team;
typedef struct pd_worker pd_worker;

/* Returns once it runs, pinned and with its arenas in place. The index after the team's last gives the one that serves
 * HTTP, which is never pinned and keeps its connections. */
pd_worker *pd_worker_start(pd_team *team, size_t index, const pd_settings *settings, pd_error *err);

pd_runner *pd_worker_runner(pd_worker *worker);

/* On the worker's own thread: takes over the settings that may change while it runs. */
void pd_worker_configure(pd_worker *worker, const pd_settings *settings);

void pd_worker_hand_over(pd_session *session, pd_worker *worker);

/* It answers the requests that have come, and closes its connections. */
void pd_worker_drain(pd_worker *worker);

/* Ends the thread, which must have no connections, and frees the worker. */
void pd_worker_stop(pd_worker *worker);

#endif
