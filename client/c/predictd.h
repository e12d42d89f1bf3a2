/* libpredictd: calls models that a predictd daemon serves.
 *
 *     pd_error err;
 *     pd_client *client = pd_connect(NULL, NULL, &err);
 *     pd_model *policy = client ? pd_model_open(client, "policy", &err) : NULL;
 *     pd_tensor input = {PD_FLOAT32, {2, {1, 4}}, observation};
 *     const pd_result *result = policy ? pd_predict(policy, &input, 1, &err) : NULL;
 *
 * Errors: a function that can fail returns NULL, false or 0 and fills in *err.
 * After a failure the client is still usable: if the connection was lost, the
 * next call makes a new one, as does the first call after a fork().
 *
 * Threads: a client and its models belong to one thread at a time. Give each
 * simulator thread a client of its own; the daemon batches across them. */
#ifndef PREDICTD_H
#define PREDICTD_H

#include "predictd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct pd_client pd_client;
typedef struct pd_model pd_model;

/* All zeros gives the defaults. */
typedef struct {
    /* The longest that a call may take, and a request's deadline in the daemon; 0 for no limit. */
    uint64_t timeout_us;

    /* PD_WAIT_AUTO gives way to $PREDICTD_WAIT, which may be auto, poll or sleep. */
    pd_wait_mode wait;

    /* Asks the daemon for the timings in pd_result. */
    bool timed;

    /* If set, called once a call has waited 20 microseconds or is about to block, and then
     * after each signal and at least every 100 ms. Returning false ends the call with PD_INTERRUPTED. */
    bool (*keep_waiting)(void *context);
    void *context;
} pd_options;

/* The library's version, such as "0.1.0". */
const char *pd_version(void);

/* `address` is shm:PATH, unix:PATH, tcp:HOST:PORT, or a bare PATH for shared
 * memory. NULL means $PREDICTD_ADDRESS or, without it, this user's default
 * socket. `options` may be NULL. */
pd_client *pd_connect(const char *address, const pd_options *options, pd_error *err);

/* The address in use, with its scheme. */
const char *pd_client_address(const pd_client *client);

/* Changes pd_options.timeout_us for later calls. */
void pd_set_timeout(pd_client *client, uint64_t timeout_us);

/* Also closes its models. Accepts NULL. */
void pd_disconnect(pd_client *client);

/* ---- Models ---- */

/* Which model, and which version of it, a handle knows. Plain data: it may be copied to another process. */
typedef struct {
    uint64_t fingerprint, origin, ports, created_us;
} pd_identity;

typedef struct {
    const char *name;
    pd_signature signature;
    uint64_t version;
    uint64_t size; /* bytes of weights */
    pd_identity identity;
} pd_model_info;

typedef struct {
    size_t count;
    const pd_model_info *models;
} pd_model_list;

/* Valid until the next call on this client. */
const pd_model_list *pd_list_models(pd_client *client, pd_error *err);

/* After a reconnection, calls on the handle fail with PD_BAD_MODEL unless the
 * daemon serves the model that the handle knew, or a later version of it. */
pd_model *pd_model_open(pd_client *client, const char *name, pd_error *err);

/* Opens a model only if it is the one that `known` describes, or a later version of it. */
pd_model *pd_model_reopen(pd_client *client, const char *name, const pd_identity *known, pd_error *err);

/* Lives as long as the handle. Its version and identity follow the replies. */
const pd_model_info *pd_model_describe(const pd_model *model);

/* Tells a handle of a version that the caller has used through another handle, so that it accepts no older one. */
void pd_model_adopt(pd_model *model, const pd_identity *seen);

/* Forgets its outstanding requests. Accepts NULL. */
void pd_model_close(pd_model *model);

/* ---- Predicting ---- */

/* Valid, with its tensors, until the next call on the client. The tensors are aligned for their types. */
typedef struct {
    size_t output_count;
    const pd_tensor *outputs;
    uint64_t version; /* of the model that computed it */

    /* With pd_options.timed: the wait in the daemon, and the time and size of the batch. */
    uint64_t queue_ns, compute_ns, batch_rows;
} pd_result;

/* One round trip. The inputs are in the model's order and include the batch axis. */
const pd_result *pd_predict(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err);

/* Names a submitted request. A client's tickets count up from 1, with gaps. */
typedef uint64_t pd_ticket;

/* Sends a request without waiting for its reply. The inputs may be reused at
 * once. Every ticket must go to pd_collect() or pd_forget(). */
pd_ticket pd_submit(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err);

/* Waits for one request's reply, in any order. It uses up the ticket, unless
 * the wait is interrupted or times out: then pd_is_outstanding() stays true. */
const pd_result *pd_collect(pd_client *client, pd_ticket ticket, pd_error *err);

bool pd_is_outstanding(const pd_client *client, pd_ticket ticket);

/* Whether pd_collect() would return at once. Never waits. */
bool pd_is_ready(pd_client *client, pd_ticket ticket);

/* Some ticket that is ready, earliest reply first, or 0. Never waits. */
pd_ticket pd_next_ready(pd_client *client);

/* Drops a request's reply, now or when it comes. */
void pd_forget(pd_client *client, pd_ticket ticket);

/* For event loops: asks for a wake-up, and returns a descriptor that turns
 * readable when a reply may have come. Returns -1 if one has come already or
 * the connection is lost. Call it before every sleep, pd_woke() after. */
int pd_sleep_descriptor(pd_client *client);
void pd_woke(pd_client *client);

/* Grows with each reconnection, after which the descriptor is a new one. */
uint64_t pd_connection_number(const pd_client *client);

/* ---- The daemon ---- */

typedef struct {
    int cpu; /* the core that it is pinned to, or -1 */
    bool arenas_locked;
    uint64_t arena_bytes, connections;
} pd_worker_status;

/* Totals since the daemon started. */
typedef struct {
    const char *name;
    uint64_t version, requests, errors, rows, batches, compute_ns;
} pd_model_status;

typedef struct {
    const char *version, *kernels;
    uint32_t pid;
    uint64_t uptime_ms, resident_bytes;
    size_t worker_count, model_count;
    const pd_worker_status *workers;
    const pd_model_status *models;
} pd_status;

/* Valid until the next call on this client. */
const pd_status *pd_get_status(pd_client *client, pd_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
