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
 * next call makes a new one, as does the first call after a fork(). A request
 * whose daemon stops or dies is sent again, up to twice, if another takes its place.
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

    /* For a daemon that asks TCP clients for a token: the token, or else a file that holds it, which is read
     * for each new connection. With neither, $PREDICTD_TOKEN_FILE names the file. Both are copied. */
    const char *token, *token_file;

    bool avoids_rings; /* takes a shm: address for unix:, as a client that only asks for a status may */
} pd_options;

/* The library's version, such as "0.1.0". */
const char *pd_version(void);

/* `address` is shm:PATH, unix:PATH, tcp:HOST:PORT, or a bare PATH for shared
 * memory. NULL means $PREDICTD_ADDRESS or, without it, this user's default
 * socket if it exists, and else the system's. `options` may be NULL. */
pd_client *pd_connect(const char *address, const pd_options *options, pd_error *err);

/* The address in use, with its scheme. */
const char *pd_client_address(const pd_client *client);

/* Changes pd_options.timeout_us for later calls. */
void pd_set_timeout(pd_client *client, uint64_t timeout_us);

/* Also closes its models. Accepts NULL. */
void pd_disconnect(pd_client *client);

/* ---- Models ---- */

typedef enum {
    PD_NO_HEAD,
    PD_ARGMAX,
    PD_EPSILON_GREEDY,
    PD_CATEGORICAL,
    PD_MULTI_DISCRETE,
    PD_GAUSSIAN,
    PD_SQUASHED_GAUSSIAN,
} pd_head_kind;

/* Which model, and which version of it, a handle knows. Plain data: it may be copied to another process. */
typedef struct {
    uint64_t fingerprint, origin, ports, created_us, published_over;
} pd_identity;

typedef struct {
    const char *name;
    pd_signature signature;
    uint64_t version;
    uint64_t size; /* bytes of weights */
    pd_identity identity;
    uint64_t graph;    /* a hash of its graph, without the weights' values */
    pd_head_kind head; /* its own */
    bool is_stateful;  /* it needs an episode, and the signature leaves out the state */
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

/* Lives as long as the handle, and what it points to until pd_model_refresh(). Its version and identity follow the
 * replies. */
const pd_model_info *pd_model_describe(const pd_model *model);

/* Asks the daemon again, and takes over its whole description, which a publish may have changed. */
bool pd_model_refresh(pd_model *model, pd_error *err);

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
 * once. Every ticket must go to pd_collect() or pd_forget().
 *
 * With a timeout: once a request is collected as PD_OVERLOADED, more like it get
 * the same answer without being sent, until half of those before it are answered. */
pd_ticket pd_submit(pd_model *model, const pd_tensor inputs[], size_t input_count, pd_error *err);

/* Waits for one request's reply, in any order. It uses up the ticket, unless
 * the wait is interrupted or times out: then pd_is_outstanding() stays true. */
const pd_result *pd_collect(pd_client *client, pd_ticket ticket, pd_error *err);

bool pd_is_outstanding(const pd_client *client, pd_ticket ticket);

/* Whether pd_collect() would return at once, or else send a lost request again. Never waits. */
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

/* ---- Sampling ----
 *
 * Here and below, structs mirror the messages of the same names in
 * predictd.proto, which explains their members. Zeros give the defaults. */

typedef struct {
    const float *values;
    size_t count;
} pd_floats;

typedef struct {
    pd_head_kind kind;
    const char *output;
    const uint32_t *sizes;
    size_t size_count;
    const char *log_std_output;
    pd_floats log_std;
} pd_head;

/* A way of drawing actions from a model, and its stream of random numbers. */
typedef struct pd_sampler pd_sampler;

typedef struct {
    pd_head head; /* PD_NO_HEAD for the model's own */
    bool deterministic;
    bool seeded; /* otherwise its draws are shared with nobody */
    uint64_t seed;
} pd_sampling;

/* What may change from one draw to the next. A NULL pointer to it means zeros. */
typedef struct {
    const pd_tensor *mask; /* [N, A], true where an action is allowed; NULL allows all */
    float epsilon;         /* for PD_EPSILON_GREEDY */
} pd_choice;

/* Keeps no pointer into `sampling`, which may be NULL. It must be closed before its model is. */
pd_sampler *pd_sampler_open(pd_model *model, const pd_sampling *sampling, pd_error *err);

/* As pd_predict() and pd_submit(). The outputs are the action, its log-probability, and the model's others. */
const pd_result *pd_sample(pd_sampler *sampler, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                           pd_error *err);
pd_ticket pd_sample_submit(pd_sampler *sampler, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                           pd_error *err);

/* A seeded sampler's calls are numbered from 1. This sets the seed and the next call's number. */
void pd_sampler_seek(pd_sampler *sampler, uint64_t seed, uint64_t step);

/* Accepts NULL. */
void pd_sampler_close(pd_sampler *sampler);

/* ---- Episodes ---- */

/* A recurrent model's state, held by the daemon for as long as the connection lasts. If that is lost,
 * or after a fork(), steps fail with PD_BAD_EPISODE until pd_episode_reset() starts every row afresh. */
typedef struct pd_episode pd_episode;

typedef struct {
    const char *input, *output;
} pd_state_pair;

typedef struct {
    size_t rows;                /* environments that step together; 0 means 1 */
    const pd_state_pair *state; /* for a model that does not pair its own */
    size_t state_count;
    const pd_sampling *sampling; /* NULL for the model's plain outputs */
} pd_episode_options;

/* Keeps no pointer into `options`, which may be NULL. It must be closed before its model is. */
pd_episode *pd_episode_open(pd_model *model, const pd_episode_options *options, pd_error *err);

/* The inputs and outputs leave out the state. After a time-out or an interruption the step may or may not
 * have been applied: call again with the same inputs, which never applies it twice, or reset every row. */
const pd_result *pd_step(pd_episode *episode, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                         pd_error *err);

/* Its ticket must be collected or forgotten before the episode's next step. */
pd_ticket pd_step_submit(pd_episode *episode, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                         pd_error *err);

/* Zeroes the state, at the next step, of the rows that are true in `rows`; of all, if it is NULL. Sends nothing. */
void pd_episode_reset(pd_episode *episode, const bool rows[]);

/* Never waits. Accepts NULL. */
void pd_episode_close(pd_episode *episode);

/* ---- Live updates ---- */

typedef struct {
    const char *input;
    pd_floats mean, std;
    float clip;
} pd_normalization;

typedef struct {
    pd_floats low, high; /* none for no bounds */
    bool rescale;
} pd_action_bounds;

typedef struct {
    const pd_normalization *normalize;
    size_t normalize_count;
    pd_head head;
    pd_action_bounds action;
    const pd_state_pair *state;
    size_t state_count;
} pd_agent;

typedef struct {
    const char *name;
    pd_tensor tensor;
} pd_weight_update;

typedef struct {
    const void *file; /* its contents; NULL keeps the graph */
    size_t file_size;
    const pd_weight_update *weights;
    size_t weight_count;
    uint64_t graph;
    const pd_agent *agent; /* NULL keeps the present one */
    const pd_tensor *probe_inputs, *probe_outputs;
    size_t probe_input_count, probe_output_count;

    /* The version that an update without a file builds on. NULL for the latest that this client has published or has
     * a handle on. */
    const pd_identity *base;
} pd_update;

/* Returns once every later request gets the new version. Valid until the next call on this client.
 * An update without a file fails with PD_BAD_MODEL if a restart has lost its base: send a whole model then. */
const pd_model_info *pd_publish(pd_client *client, const char *name, const pd_update *update, pd_error *err);

bool pd_unload(pd_client *client, const char *name, pd_error *err);

/* Has the daemon read its settings and their models again. After a failure, nothing has changed. */
bool pd_reload(pd_client *client, pd_error *err);

/* ---- The daemon ---- */

typedef struct {
    int cpu; /* the core that it is pinned to, or -1 */
    bool arenas_locked;
    uint64_t arena_bytes, connections, busy_ns;
    bool serves_http; /* the HTTP thread, which comes last if there is one */
} pd_worker_status;

/* Counts the times above low_ns, up to high_ns. */
typedef struct {
    uint64_t low_ns, high_ns, count;
} pd_bucket;

/* The buckets that are not empty, shortest first. */
typedef struct {
    size_t count;
    const pd_bucket *buckets;
} pd_times;

/* Totals since the daemon started. */
typedef struct {
    const char *name;
    uint64_t version, requests, errors, rows, batches, compute_ns;
    uint64_t queued; /* at this moment */
    pd_times queue_times, compute_times;
} pd_model_status;

typedef struct {
    const char *version, *kernels;
    uint32_t pid;
    uint64_t uptime_ms, resident_bytes, episodes;
    size_t worker_count, model_count;
    const pd_worker_status *workers;
    const pd_model_status *models; /* in the order of strcmp() */
} pd_status;

/* Valid until the next call on this client. */
const pd_status *pd_get_status(pd_client *client, pd_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
