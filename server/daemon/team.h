/* All the workers, and what they share.
 *
 * Threads: started, given connections and stopped by the main thread. */
#ifndef PD_TEAM_H
#define PD_TEAM_H

#include "daemon/balance.h"
#include "daemon/janitor.h"
#include "daemon/updater.h"
#include "daemon/worker.h"

struct pd_team {
    size_t count;
    pd_worker **workers; /* and after those, if HTTP is served, the one for that */
    pd_load_gauge *loads;
    pd_crew crew;
    pd_daemon_facts facts;
    pd_episode_budget episodes;
    pd_access access;
    pd_janitor janitor;
    pd_arena arena; /* holds the arrays */

    bool cores_are_scarce;                                   /* the workers and their clients cannot each have one */
    atomic_size_t references;                                /* the connections, and one more until the drain begins */
    atomic_size_t ordinary, surplus_operators, surplus_http; /* the connections, by the limit that they count against */
    uv_work_t first_work;
    pd_mailbox *main_mailbox;
    pd_mail *drained;
};

/* Needs pd_team_stop() even if it fails. */
bool pd_team_start(pd_team *team, pd_updater *updater, bool serves_http, pd_error *err);

/* A reload calls the first, and then the second on the thread of each runner in the crew. Both copy what they need. */
void pd_team_configure(pd_team *team, const pd_settings *settings);
void pd_team_configure_thread(pd_team *team, size_t index, const pd_settings *settings);

/* A pd_accept_fn. */
void pd_team_accept(void *context, int fd, const pd_peer *peer);

/* From a worker, when a connection has ended. */
void pd_team_release_connection(pd_team *team, pd_carrier carrier, bool was_surplus);

/* Posts `drained` to the main thread once the last connection has closed. Accept no more after this. */
void pd_team_drain(pd_team *team, pd_mail *drained);

/* There must be no connections. Accepts {0}. */
void pd_team_stop(pd_team *team);

#endif
