#include "daemon/team.h"

#include "common/cpus.h"
#include "common/log.h"

static bool allocate_arrays(pd_team *team, pd_error *err)
{
    team->workers = pd_arena_alloc(&team->arena, team->count, sizeof *team->workers, err);
    team->loads = pd_arena_alloc(&team->arena, team->count, sizeof *team->loads, err);
    team->crew.runners = pd_arena_alloc(&team->arena, team->count, sizeof *team->crew.runners, err);
    team->facts.workers = pd_arena_alloc(&team->arena, team->count, sizeof *team->facts.workers, err);
    return team->workers && team->loads && team->crew.runners && team->facts.workers;
}

void pd_team_configure(pd_team *team, const pd_settings *settings)
{
    team->facts.max_connections = settings->max_connections;
    team->episodes.max_count = settings->max_episodes;
    team->episodes.max_bytes = settings->max_episode_mb * PD_MIB;
}

void pd_team_configure_thread(pd_team *team, size_t index, const pd_settings *settings)
{
    pd_worker_configure(team->workers[index], settings);
}

bool pd_team_start(pd_team *team, pd_updater *updater, pd_error *err)
{
    const pd_settings *settings = updater->reloader->settings;

    *team = (pd_team){
        .count = settings->workers,
        .facts = {pd_now_ns(), pd_engine_describe((pd_isa)settings->isa), settings->workers,
                  .reloads = &updater->registry->reloads, .publishes = &updater->registry->publishes,
                  .post_change = pd_updater_post, .change_context = updater},
        .cores_are_scarce = settings->cpus.count == 0 && pd_usable_cpus() < 2 * settings->workers,
        .references = 1,
        .main_mailbox = updater->registry->mailbox,
    };
    pd_team_configure(team, settings);
    if (!allocate_arrays(team, err))
        return false;
    for (size_t i = 0; i < team->count; i++) {
        team->workers[i] = pd_worker_start(team, i, settings, err);
        if (!team->workers[i])
            return false;
        team->crew.runners[team->crew.count++] = pd_worker_runner(team->workers[i]);
    }
    if (!team->facts.workers[team->count - 1].arenas_locked)
        pd_log(PD_LOG_WARNING, "the workers' arenas are not all locked in memory; "
                               "to lock them, raise `ulimit -l` or systemd's LimitMEMLOCK");
    return true;
}

void pd_team_accept(void *context, int fd, const pd_peer *peer)
{
    pd_team *team = context;
    pd_error err;

    if (atomic_load(&team->references) > team->facts.max_connections) {
        pd_fail(&err, PD_OVERLOADED, "it has %zu connections, which is max_connections", team->facts.max_connections);
        pd_log_limited(PD_LOG_WARNING, "turned away %s: %s", peer->name, err.message);
        pd_counter_add(&team->facts.turned_away, 1);
        pd_session_refuse(fd, &err);
        return;
    }

    pd_session *session = pd_session_make(fd, peer);
    if (session) {
        atomic_fetch_add(&team->references, 1);
        pd_worker_hand_over(session, team->workers[pd_balance_place(team->loads, team->count, pd_now_ns())]);
    }
}

void pd_team_release_connection(pd_team *team)
{
    if (atomic_fetch_sub(&team->references, 1) == 1)
        pd_mailbox_post(team->main_mailbox, team->drained);
}

void pd_team_drain(pd_team *team, pd_mail *drained)
{
    team->drained = drained;
    for (size_t i = 0; i < team->count; i++)
        pd_worker_drain(team->workers[i]);
    pd_team_release_connection(team);
}

void pd_team_stop(pd_team *team)
{
    for (size_t i = 0; i < team->crew.count; i++)
        pd_worker_stop(team->workers[i]);
    pd_arena_free(&team->arena);
}
