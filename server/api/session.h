/* What the frames of a connection mean.
 *
 * Threads: a pd_api belongs to one worker, and so do its sessions. */
#ifndef PD_SESSION_H
#define PD_SESSION_H

#include "api/access.h"
#include "net/poller.h"
#include "serve/runner.h"

typedef struct pd_change pd_change;
typedef struct pd_episode_record pd_episode_record;
typedef struct pd_form pd_form;
typedef struct pd_session pd_session;

/* What a worker tells the others about itself. */
typedef struct {
    alignas(PD_CACHE_LINE) pd_counter connections;
    int cpu;
    bool arenas_locked;
    size_t arena_bytes;
} pd_worker_facts;

/* Fixed once the workers have started, the counters aside. */
typedef struct {
    uint64_t started_ns;
    const char *kernels;
    size_t worker_count;
    pd_worker_facts *workers;

    /* Written by the main thread. */
    pd_counter max_connections, turned_away;
    const pd_outcomes *reloads, *publishes;

    void (*post_change)(void *context, pd_change *change);
    void *change_context;
} pd_daemon_facts;

/* Shared by the workers, which touch it only when an episode begins, grows or ends. */
typedef struct {
    atomic_size_t max_count, max_bytes; /* a reload may change them */
    atomic_size_t count, bytes;
} pd_episode_budget;

/* The sessions that have yet to show a token, earliest first. */
typedef struct {
    pd_session *sessions;
    size_t count;
    uv_timer_t timer;
} pd_lobby;

enum { PD_FORM_SLOTS = 1024 };

/* Starts with the members above `lobby` set, and then pd_api_start(). */
typedef struct {
    pd_poller *poller;
    pd_runner *runner;
    const pd_daemon_facts *daemon;
    pd_episode_budget *episodes;
    size_t max_queued_bytes;
    pd_bytes scratch; /* for unpacking one request */

    /* A session has left this worker: to be freed if it is closed, else to be attached to another. */
    void (*on_detached)(void *context, pd_session *session);
    void *context;
    pd_access access;

    pd_lobby lobby;
    pd_form *forms[PD_FORM_SLOTS];

    /* The last error that it sent, as an overloaded worker sends the same one over and over. */
    pd_error last_error;
    pd_bytes last_error_body; /* a block from the pool */
} pd_api;

struct pd_session {
    pd_connection connection;
    pd_api *api;
    pd_caller caller;
    pd_episode_record *episodes;
    size_t form_slot; /* where its last request's form was */
    pd_mail transfer; /* for whoever moves it between threads */
    void *destination;

    bool is_surplus; /* came past max_connections, so it stays in the lobby */
    pd_digest token;
    uint64_t token_due_ns;
    pd_session *prev_waiting, *next_waiting;
};

extern const pd_connection_handler pd_session_handler;

/* For an error response that is not one of reply.h's. */
static inline void pd_api_count_error(const pd_api *api, pd_code cause)
{
    pd_counter_add(&api->runner->tally.errors[cause], 1);
}

/* Takes over the socket, even when it fails. From any thread. */
pd_session *pd_session_make(int fd, const pd_peer *peer);

/* A session that cannot be attached is passed to on_detached(), closed. */
bool pd_session_attach(pd_session *session, pd_api *api);

bool pd_session_is_closed(const pd_session *session);

void pd_session_free(pd_session *session);

/* Tells a client why its connection is about to be closed. From any thread. */
void pd_session_give_notice(int fd, const pd_error *reason);

/* The same, and closes it. */
void pd_session_refuse(int fd, const pd_error *reason);

void pd_api_start(pd_api *api);

/* Closes the sessions whose token no longer counts. */
void pd_api_set_access(pd_api *api, const pd_access *access);

/* Every session must have gone. The loop must run once more. */
void pd_api_stop(pd_api *api);

#endif
