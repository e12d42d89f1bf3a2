/* What worker.c, a worker's loop, shares with worker_thread.c, which starts and stops it. */
#ifndef PD_WORKER_PRIVATE_H
#define PD_WORKER_PRIVATE_H

#include "daemon/team.h"
#include "http/server.h"
#include "proto/wait.h"

struct pd_worker {
    pd_team *team;
    size_t index;
    uv_loop_t loop;
    pd_pool pool;
    pd_poller poller;
    pd_waiter waiter;
    pd_runner runner;
    pd_api api;
    pd_http *http; /* NULL unless it serves that, and nothing else */
    pd_bytes memory;

    uint64_t counted_until_ns; /* its time up to then is in the tally */
    uint64_t busy_before_ns;   /* its tally's, when this period began */
    size_t shed_target;        /* the worker that gets the connections it gives away */
    uint64_t next_ageing_ns;
    uint64_t noticed_generation; /* of its desks */
    bool is_stopping;
    pd_mail drain, stop;
    pthread_t thread;
};

/* Returns once `is_stopping` is set. */
void pd_worker_serve(pd_worker *worker);

/* For its runner, its api and its HTTP server. The context is the worker. */
void pd_worker_read_in_pause(void *context, uint64_t now_ns);
void pd_worker_flush(void *context);
void pd_worker_on_detached(void *context, pd_session *session);
void pd_worker_on_http_released(void *context, bool was_surplus);

#endif
