/* One simulated user of the model: a connection, and the requests that it has in flight.
 *
 * What a request is, is decided here alone.
 *
 * Threads: a connection belongs to one thread at a time. */
#ifndef LOAD_CONNECTION_H
#define LOAD_CONNECTION_H

#include "client/c/predictd.h"
#include "loadtest/inputs.h"
#include "loadtest/tally.h"
#include "loadtest/workload.h"

typedef struct load_connection load_connection;
typedef struct load_request load_request;
typedef struct load_episode load_episode;

struct load_request {
    load_connection *connection;
    pd_ticket ticket;
    load_episode *episode; /* that it is a step of, if any */
    load_times times;
    load_request *prev, *next;     /* in one of the driver's lists */
    load_request *earlier, *later; /* among its connection's */
};

/* Starts as zeros. */
struct load_connection {
    pd_client *client;
    pd_model *model;
    const char *address;
    load_request *requests; /* in flight, oldest first */
    size_t in_flight;

    /* An episode takes one step at a time, so there is one for each request that may be in flight. */
    load_episode *episodes, *idle_episodes;
    size_t episode_count;
    uint64_t episode_steps;

    load_connection *prev, *next; /* the driver's */
    bool is_scanned;              /* the poller's */
    uint64_t registered;          /* the poller's */
};

/* `on_wait` is called, with `context`, whenever a call on the connection has to wait. */
bool load_connection_open(load_connection *connection, const load_workload *workload, bool (*on_wait)(void *),
                          void *context, pd_error *err);

/* The inputs that a request carries, which leave out the state. `ports` has room for PD_MAX_PORTS. */
bool load_connection_signature(const load_connection *connection, const load_workload *workload, pd_port ports[],
                               pd_signature *signature, pd_error *err);

/* One request, and the wait for its reply. */
bool load_connection_call(load_connection *connection, const load_inputs *inputs, pd_error *err);

/* Sends the feed's next tensors on the request's connection, which borrows the request until it is removed. */
bool load_connection_send(load_request *request, load_feed *feed, pd_error *err);

/* Removes a request whose reply has come, or returns NULL. *reply is NULL if it failed, and then *err says why. */
load_request *load_connection_receive(load_connection *connection, const pd_result **reply, pd_error *err);

/* Removes a request without waiting for its reply. */
void load_connection_abandon(load_request *request);

/* Accepts one that is not open. */
void load_connection_close(load_connection *connection);

#endif
