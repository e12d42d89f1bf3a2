#include "daemon/team.h"

#include <sched.h>

#include "common/cpus.h"
#include "common/log.h"
#include "http/server.h"

enum { OPERATOR_SURPLUS_MAX = 8 };

static bool allocate_arrays(pd_team *team, pd_error *err)
{
    const size_t most = team->count + 1;

    team->workers = pd_arena_alloc(&team->arena, most, sizeof *team->workers, err);
    team->loads = pd_arena_alloc(&team->arena, most, sizeof *team->loads, err);
    team->crew.runners = pd_arena_alloc(&team->arena, most, sizeof *team->crew.runners, err);
    team->facts.workers = pd_arena_alloc(&team->arena, most, sizeof *team->facts.workers, err);
    return team->workers && team->loads && team->crew.runners && team->facts.workers;
}

void pd_team_configure(pd_team *team, const pd_settings *settings)
{
    team->facts.max_connections = settings->max_connections;
    team->access = settings->access;
    team->episodes.max_count = settings->max_episodes;
    team->episodes.max_bytes = settings->max_episode_mb * PD_MIB;
}

void pd_team_configure_thread(pd_team *team, size_t index, const pd_settings *settings)
{
    pd_worker_configure(team->workers[index], settings);
}

/* The threads that load, compile and serve HTTP start from this one, and inherit that. */
static void keep_off_the_workers_cores(const pd_settings *settings)
{
    cpu_set_t others;

    if (sched_getaffinity(0, sizeof others, &others) != 0)
        return;
    for (size_t i = 0; i < PD_MIN(settings->cpus.count, settings->workers); i++)
        CPU_CLR((size_t)settings->cpus.items[i], &others);
    if (CPU_COUNT(&others) > 0)
        sched_setaffinity(0, sizeof others, &others);
}

static void do_nothing(uv_work_t *work)
{
}

/* libuv starts it from the first thread that uses it, which could otherwise be a pinned worker. */
static void start_thread_pool(pd_team *team, uv_loop_t *loop)
{
    uv_queue_work(loop, &team->first_work, do_nothing, NULL);
}

static bool add_worker(pd_team *team, const pd_settings *settings, pd_error *err)
{
    const size_t index = team->crew.count;

    team->workers[index] = pd_worker_start(team, index, settings, err);
    if (team->workers[index])
        team->crew.runners[team->crew.count++] = pd_worker_runner(team->workers[index]);
    return team->workers[index] != NULL;
}

bool pd_team_start(pd_team *team, pd_updater *updater, bool serves_http, pd_error *err)
{
    const pd_settings *settings = updater->reloader->settings;

    *team = (pd_team){
        .count = settings->workers,
        .crew.helper_count = settings->workers, /* parsing JSON in its pauses, the HTTP thread would hold a job up */
        .facts = {pd_now_ns(), pd_engine_describe((pd_isa)settings->isa), settings->workers,
                  .reloads = &updater->registry->reloads, .publishes = &updater->registry->publishes,
                  .post_change = pd_updater_post, .change_context = updater},
        .cores_are_scarce = settings->cpus.count == 0 && pd_usable_cpus() < 2 * settings->workers,
        .references = 1,
        .main_mailbox = updater->registry->mailbox,
    };
    pd_team_configure(team, settings);
    if (!allocate_arrays(team, err) || !pd_janitor_start(&team->janitor, updater->loop, err))
        return false;
    while (team->crew.count < team->count)
        if (!add_worker(team, settings, err))
            return false;
    keep_off_the_workers_cores(settings);
    start_thread_pool(team, updater->loop);
    if (serves_http && !add_worker(team, settings, err))
        return false;

    /* The usual limit is too low, which is worth a warning only to those who tune for latency. */
    if (!team->facts.workers[team->crew.count - 1].arenas_locked)
        pd_log(settings->cpus.count > 0 ? PD_LOG_WARNING : PD_LOG_INFO,
               "the workers' arenas are not all locked in memory; "
               "to lock them, raise `ulimit -l` or systemd's LimitMEMLOCK");
    return true;
}

static atomic_size_t *seats_taken(pd_team *team, pd_carrier carrier, bool is_surplus)
{
    return !is_surplus ? &team->ordinary : carrier == PD_HTTP ? &team->surplus_http : &team->surplus_operators;
}

/* So that a full daemon can be watched, and its limit raised. */
static size_t surplus_seats(const pd_team *team, const pd_peer *peer)
{
    if (peer->carrier == PD_HTTP)
        return PD_HTTP_SURPLUS_MAX;
    return pd_access_rights(&team->access, peer, &(pd_digest){0}) == PD_MAY_PUBLISH ? OPERATOR_SURPLUS_MAX : 0;
}

static pd_error note_turning_away(pd_team *team, const pd_peer *peer)
{
    pd_error reason;

    pd_fail(&reason, PD_OVERLOADED, "it is at max_connections (%zu)", (size_t)team->facts.max_connections);
    pd_log_limited(PD_LOG_WARNING, "turned away %s: %s", peer->name, reason.message);
    pd_counter_add(&team->facts.turned_away, 1);
    return reason;
}

static void seat(pd_team *team, int fd, const pd_peer *peer, bool is_surplus)
{
    const bool is_http = peer->carrier == PD_HTTP;
    pd_session *session = is_http ? pd_http_session_make(fd, peer) : pd_session_make(fd, peer);

    if (!session)
        return;
    session->is_surplus = is_surplus;
    atomic_fetch_add(seats_taken(team, peer->carrier, is_surplus), 1);
    atomic_fetch_add(&team->references, 1);
    pd_worker_hand_over(session,
                        team->workers[is_http ? team->count : pd_balance_place(team->loads, team->count, pd_now_ns())]);
}

void pd_team_accept(void *context, int fd, const pd_peer *peer)
{
    pd_team *team = context;
    const bool is_http = peer->carrier == PD_HTTP;
    const bool is_full = atomic_load(&team->ordinary) >= team->facts.max_connections;
    const bool has_seat = !is_full || atomic_load(seats_taken(team, peer->carrier, true)) < surplus_seats(team, peer);

    if (!is_full || (has_seat && is_http)) {
        seat(team, fd, peer, is_full);
        return;
    }

    const pd_error reason = note_turning_away(team, peer);
    if (has_seat) { /* it may be a simulator or an operator, who stays to ask for the status or a reload */
        pd_session_give_notice(fd, &reason);
        seat(team, fd, peer, true);
    } else if (is_http) {
        pd_http_refuse(fd, &reason);
    } else {
        pd_session_refuse(fd, &reason);
    }
}

static void release_reference(pd_team *team)
{
    if (atomic_fetch_sub(&team->references, 1) == 1)
        pd_mailbox_post(team->main_mailbox, team->drained);
}

void pd_team_release_connection(pd_team *team, pd_carrier carrier, bool was_surplus)
{
    atomic_fetch_sub(seats_taken(team, carrier, was_surplus), 1);
    release_reference(team);
}

void pd_team_drain(pd_team *team, pd_mail *drained)
{
    team->drained = drained;
    for (size_t i = 0; i < team->crew.count; i++)
        pd_worker_drain(team->workers[i]);
    release_reference(team);
}

void pd_team_stop(pd_team *team)
{
    for (size_t i = 0; i < team->crew.count; i++)
        pd_worker_stop(team->workers[i]);
    pd_janitor_stop();
    pd_arena_free(&team->arena);
}
