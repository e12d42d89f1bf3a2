#include "tests/fuzz/requests/rig.h"

#include <poll.h>
#include <unistd.h>
#include <utlist.h>

#include "api/publish.h"
#include "common/clock.h"
#include "serve/registry.h"
#include "tests/fuzz/require.h"

/* Small, so that short inputs reach the limits and every lane. */
#define ARENA_SIZE (32 * PD_KIB)
#define SCRATCH_SIZE (4 * PD_KIB)
#define MAX_QUEUED (1 * PD_MIB)
#define MAX_HELD (16 * PD_MIB)
#define MAX_OWED 1024
enum { MAX_PLANS = 3, MAX_EPISODES = 6, MAX_EPISODE_BYTES = 8192, TURNS_TO_SETTLE = 1000000 };

typedef struct {
    pd_pool pool;
    pd_poller poller;
    pd_runner runner;
    pd_api api;
} worker;

/* Work for the thread pool, or else a change for the main thread. */
typedef struct errand {
    uv_work_t *work;
    uv_work_cb run;
    uv_after_work_cb finish;
    pd_change *change;
    struct errand *prev, *next;
} errand;

const char *const rig_tokens[TOKENS] = {"first", "second", "publisher"};

static uv_loop_t loops[WORKERS];
static worker workers[WORKERS];
static pd_runner *runners[WORKERS] = {&workers[0].runner, &workers[1].runner};
static const pd_crew crew = {WORKERS, runners, WORKERS};
static pd_worker_facts worker_facts[WORKERS];
static pd_daemon_facts facts;
static pd_episode_budget episodes = {MAX_EPISODES, MAX_EPISODE_BYTES};
static pd_registry registry;
static errand *errands;
static size_t session_count;
static uint64_t clock_ns;
static pd_error err;

static struct {
    bool (*move_clients)(void);
    size_t asleep;
    bool someone_woke;
} night;

/* ---- Stand-ins ---- */

int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *work, uv_work_cb run, uv_after_work_cb finish);
int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask);
void __wrap_pd_log_limited(int level, const char *format, ...);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = pd_timespec(clock_ns += 5 * PD_MICROSECOND);
    return 0;
}

static void add_errand(errand wanted)
{
    errand *copy = malloc(sizeof *copy);

    require(copy);
    *copy = wanted;
    DL_APPEND(errands, copy);
}

int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *work, uv_work_cb run, uv_after_work_cb finish)
{
    add_errand((errand){work, run, finish});
    return 0;
}

static void put_next_to_sleep(void)
{
    size_t index = night.asleep;

    pd_poller_sleep(&workers[index].poller, pd_runner_due_ns(runners[index]));
    night.someone_woke |= night.asleep == index;
}

/* Each sleeper puts the next to sleep, and the last moves the clients. */
int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    if (++night.asleep < WORKERS)
        put_next_to_sleep();
    else
        while (night.move_clients())
            continue;

    int ready = poll(fds, count, 0);
    night.someone_woke |= ready > 0 || (timeout && timeout->tv_sec == 0 && timeout->tv_nsec == 0);
    return ready;
}

void __wrap_pd_log_limited(int level, const char *format, ...)
{
}

/* ---- The main thread's part ---- */

void rig_install(model_kind kind, size_t edition, size_t style)
{
    static const pd_batching styles[] = {
        {PD_BATCH_ADAPTIVE, 50 * PD_MICROSECOND, 64, 4096},
        {PD_BATCH_FIXED, 500 * PD_MICROSECOND, 8, 4096},
        {PD_BATCH_FIXED, 100 * PD_MICROSECOND, 64, 3},
    };

    require(pd_registry_install(&registry, model_names[kind], model_version(kind, edition),
                                &styles[style % PD_COUNT(styles)], &err));
}

static void post_change(void *context, pd_change *change)
{
    add_errand((errand){.change = change});
}

/* An update's size stands for its contents. */
static void make_change(pd_change *change)
{
    model_kind kind = model_named(change->model);
    pd_registered *model = pd_registry_find(&registry, change->model);

    if (kind != MODELS && change->kind == PD_PUBLISH)
        rig_install(kind, change->update.size % EDITIONS, change->update.size / EDITIONS);
    else if (model && model->version)
        require(pd_registry_remove(&registry, model, &err));
    pd_change_finish(change, kind == MODELS ? &(pd_error){PD_BAD_MODEL, "the rig has no such model"} : NULL);
}

bool rig_do_errand(void)
{
    errand *first = errands;

    if (!first)
        return false;
    DL_DELETE(errands, first);
    if (first->change) {
        make_change(first->change);
    } else {
        first->run(first->work);
        first->finish(first->work, 0);
    }
    free(first);
    return true;
}

/* ---- Connections ---- */

static void adopt(pd_mail *transfer)
{
    pd_session *session = PD_CONTAINER(transfer, pd_session, transfer);
    worker *host = session->destination;

    require(pd_session_attach(session, &host->api));
    if (host->runner.is_draining)
        pd_connection_drain(&session->connection);
}

static void hand_over(pd_session *session, worker *host)
{
    session->destination = host;
    session->transfer.open = adopt;
    pd_mailbox_post(&host->runner.mailbox, &session->transfer);
}

static void on_detached(void *context, pd_session *session)
{
    require(session->connection.held_bytes == 0 && session->caller.outstanding == 0);
    for (size_t lane = 0; lane < PD_COUNT(session->caller.lanes); lane++)
        require(!session->caller.lanes[lane].held && session->caller.lanes[lane].in_line == 0);
    if (pd_session_is_closed(session)) {
        pd_session_free(session);
        session_count--;
    } else {
        hand_over(session, &workers[context == workers]);
    }
}

pd_api *rig_api(size_t index)
{
    return &workers[index].api;
}

int rig_connect(size_t index, bool is_local)
{
    const int small = 4096;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    require(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof small) == 0);
    hand_over(pd_session_make(ends[0], &(pd_peer){.is_local = is_local}), &workers[index]);
    session_count++;
    return ends[1];
}

void rig_shed(size_t index, size_t count)
{
    pd_connection *connection;

    DL_FOREACH (workers[index].poller.connections, connection)
        pd_connection_usher_out(connection);
    pd_poller_begin_period(&workers[index].poller, pd_now_ns(), count);
}

static pd_digest_list list_of(const char *token)
{
    return (pd_digest_list){1, {pd_digest_of((pd_span){(const uint8_t *)token, strlen(token)})}};
}

void rig_ask_for_token(size_t token)
{
    const pd_access access = {list_of(rig_tokens[token]), list_of(rig_tokens[PUBLISH_TOKEN]),
                              .timeout_ns = STALL_SECONDS * PD_SECOND, .max_strangers = 2};

    for (worker *each = workers; each < workers + WORKERS; each++)
        pd_api_set_access(&each->api, &access);
}

bool rig_needs_token(void)
{
    return pd_access_needs_token(&workers[0].api.access);
}

void rig_drain(void)
{
    for (worker *each = workers; each < workers + WORKERS; each++) {
        each->runner.is_draining = true;
        pd_poller_drain(&each->poller);
    }
}

/* ---- Moving ---- */

bool rig_turn(size_t index)
{
    uint64_t now_ns = pd_now_ns();
    bool is_busy = pd_poller_poll(&workers[index].poller, now_ns, 1);

    is_busy |= pd_runner_run(runners[index], now_ns, !is_busy);
    return pd_poller_flush(&workers[index].poller) || is_busy;
}

static bool wait_for_a_batch(void)
{
    uint64_t due_ns = PD_MIN(pd_runner_due_ns(runners[0]), pd_runner_due_ns(runners[1]));

    if (due_ns != PD_NEVER)
        clock_ns = PD_MAX(clock_ns, due_ns);
    return due_ns != PD_NEVER;
}

static bool sleep_and_wake(void)
{
    night.asleep = 0;
    night.someone_woke = false;
    put_next_to_sleep();
    return night.someone_woke;
}

void rig_settle(bool (*move_clients)(void))
{
    night.move_clients = move_clients;
    for (size_t turns = 0;; turns++) {
        bool is_busy = rig_turn(0);

        require(turns < TURNS_TO_SETTLE);
        if (!rig_turn(1) && !is_busy && !rig_do_errand() && !wait_for_a_batch() && !sleep_and_wake())
            return;
    }
}

/* Timers go by libuv's own clock. */
static void bring_forward(uv_timer_t *timer)
{
    if (uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, timer->timer_cb, 0, 0);
}

void rig_pass_time(uint64_t ns)
{
    clock_ns += ns;
    for (worker *each = workers; each < workers + WORKERS; each++) {
        bring_forward(&each->poller.stall_timer);
        bring_forward(&each->api.lobby.timer);
    }
}

/* ---- Starting and stopping ---- */

static void read_in_pause(void *poller, uint64_t now_ns)
{
    pd_poller_poll(poller, now_ns, 1);
}

static void flush_in_pause(void *poller)
{
    pd_poller_flush(poller);
}

static void start_worker(size_t index)
{
    static alignas(PD_CACHE_LINE) uint8_t arenas[WORKERS][ARENA_SIZE], scratch[WORKERS][SCRATCH_SIZE];
    worker *self = &workers[index];
    const pd_runner_setup setup = {
        .crew = &crew,
        .worker = index,
        .loop = &loops[index],
        .io = {read_in_pause, flush_in_pause, &self->poller},
        .arena = {arenas[index], ARENA_SIZE},
        .max_plans = MAX_PLANS,
    };

    require(pd_runner_start(&self->runner, &setup, &err));
    self->poller = (pd_poller){&loops[index], &self->pool, &pd_session_handler,
                               .limits = {MAX_FRAME, 2 * MAX_QUEUED, MAX_OWED, MAX_HELD, STALL_SECONDS * PD_SECOND}};
    self->api = (pd_api){
        .poller = &self->poller,
        .runner = &self->runner,
        .daemon = &facts,
        .episodes = &episodes,
        .max_queued_bytes = MAX_QUEUED,
        .scratch = {scratch[index], SCRATCH_SIZE},
        .on_detached = on_detached,
        .context = self,
    };
    pd_api_start(&self->api);
    pd_poller_start(&self->poller);
}

void rig_start(void)
{
    if (!facts.kernels)
        require(pd_engine_start(&err) && uv_loop_init(&loops[0]) == 0 && uv_loop_init(&loops[1]) == 0);
    clock_ns = PD_SECOND;
    facts = (pd_daemon_facts){
        .kernels = "any", .worker_count = WORKERS, .workers = worker_facts, .post_change = post_change};
    for (size_t index = 0; index < WORKERS; index++)
        start_worker(index);
    registry = (pd_registry){.crew = &crew, .mailbox = &runners[0]->mailbox};
    for (model_kind kind = SCALE; kind < MODELS; kind++)
        rig_install(kind, 0, 0);
}

static void stop_worker(worker *self)
{
    for (const pd_desk *desk = self->runner.desks.by_name; desk; desk = desk->next)
        require(desk->tally->queued == 0);
    pd_api_stop(&self->api);
    pd_poller_stop(&self->poller);
    pd_runner_stop(&self->runner);
    while (rig_do_errand())
        continue;
    require(uv_run(self->poller.loop, UV_RUN_NOWAIT) == 0);
    require(self->api.lobby.count == 0);
    require(self->pool.in_use == 0 && self->poller.unfilled == 0 && self->poller.watched_count == 0);
}

static bool nobody_moves(void)
{
    return false;
}

void rig_stop(void)
{
    rig_settle(nobody_moves);
    require(session_count == 0 && episodes.count == 0 && episodes.bytes == 0);
    for (size_t index = 0; index < WORKERS; index++)
        stop_worker(&workers[index]);
    pd_registry_free(&registry);
    models_refresh();
}
