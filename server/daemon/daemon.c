#include "daemon/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/loading.h"
#include "daemon/parent.h"
#include "daemon/signals.h"
#include "daemon/team.h"
#include "daemon/updater.h"

enum { ORPHAN_DRAIN_MS = 500 };

typedef enum { STARTING, SERVING, DRAINING } pd_phase;

typedef struct {
    const pd_flags *flags;
    bool wants_reload; /* once it serves */
    pd_phase phase;
    bool ok;

    uv_loop_t loop;
    pd_mailbox mailbox;
    pd_team team;
    pd_registry registry;
    pd_updater updater;
    pd_reloader reloader;
    pd_sockets sockets;
    pd_service service;
    pd_parent parent;
    pd_signals signals;
    uv_timer_t drain_timer;
    pd_mail drained;
} pd_daemon;

/* ---- Stopping ---- */

/* For when threads are still at work, which nothing can interrupt. */
static _Noreturn void exit_at_once(pd_daemon *daemon)
{
    pd_sockets_close(&daemon->sockets);
    _exit(daemon->flags->check_only ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void on_drained(pd_mail *drained)
{
    pd_daemon *daemon = PD_CONTAINER(drained, pd_daemon, drained);

    if (daemon->reloader.done)
        exit_at_once(daemon);
    uv_stop(&daemon->loop);
}

static void on_drain_timeout(uv_timer_t *timer)
{
    pd_log(PD_LOG_WARNING, "stopping with requests unanswered, as the time to drain is over");
    exit_at_once(PD_CONTAINER(timer, pd_daemon, drain_timer));
}

static void drain(pd_daemon *daemon, uint64_t timeout_ms)
{
    if (daemon->phase == STARTING)
        exit_at_once(daemon);
    if (daemon->phase == DRAINING)
        return;
    daemon->phase = DRAINING;
    pd_service_report_stopping(&daemon->service, timeout_ms);
    pd_sockets_close(&daemon->sockets);
    daemon->drained.open = on_drained;
    pd_team_drain(&daemon->team, &daemon->drained);
    uv_timer_start(&daemon->drain_timer, on_drain_timeout, timeout_ms, 0);
}

static void on_parent_gone(pd_parent *parent)
{
    drain(PD_CONTAINER(parent, pd_daemon, parent), ORPHAN_DRAIN_MS);
}

static void on_signal(pd_signals *signals, int number)
{
    pd_daemon *daemon = PD_CONTAINER(signals, pd_daemon, signals);

    if (number == SIGHUP) {
        daemon->wants_reload = true;
        if (daemon->phase == SERVING)
            pd_updater_reload(&daemon->updater);
    } else if (number == SIGINT && daemon->phase == DRAINING) {
        exit_at_once(daemon);
    } else {
        drain(daemon, daemon->reloader.settings->drain_timeout_ms);
    }
}

/* ---- Starting ---- */

static void on_loaded(void *context, const pd_error *failure)
{
    pd_daemon *daemon = context;

    daemon->ok = !failure;
    if (failure || daemon->flags->check_only) {
        uv_stop(&daemon->loop);
        return;
    }
    daemon->phase = SERVING;
    pd_sockets_start(&daemon->sockets, &daemon->loop, pd_team_accept, &daemon->team);
    pd_log(PD_LOG_INFO, "ready: %zu worker%s, %s", daemon->team.count, daemon->team.count == 1 ? "" : "s",
           daemon->team.facts.kernels);
    pd_parent_report_ready(&daemon->parent);
    pd_service_report_ready(&daemon->service, NULL);
    if (daemon->wants_reload)
        pd_updater_reload(&daemon->updater);
}

/* A private daemon may have inherited the environment of somebody's service, and must not speak for that. */
static bool meet_supervisor(pd_daemon *daemon, pd_error *err)
{
    const pd_flags *flags = daemon->flags;

    if (flags->parent_fd >= 0)
        return pd_parent_watch(&daemon->parent, &daemon->loop, flags->parent_fd, on_parent_gone, err);
    return flags->check_only ||
           pd_service_start(&daemon->service, &daemon->loop, &daemon->team.crew, &daemon->mailbox, err);
}

/* The sockets open before the models load, so that a client started alongside waits instead of failing. */
static bool start(pd_daemon *daemon, pd_error *err)
{
    const pd_settings *settings = daemon->reloader.settings;

    uv_timer_init(&daemon->loop, &daemon->drain_timer);
    if (!pd_signals_watch(&daemon->signals, &daemon->loop, on_signal, err) ||
        !pd_mailbox_open(&daemon->mailbox, &daemon->loop, err) || !pd_engine_start(err) ||
        (!daemon->flags->check_only && !pd_sockets_open(&daemon->sockets, settings, err)) ||
        !pd_team_start(&daemon->team, &daemon->updater, pd_sockets_have_http(&daemon->sockets), err) ||
        !pd_reloader_prepare(&daemon->reloader, err) || !meet_supervisor(daemon, err))
        return false;
    pd_load_models(&daemon->loop, settings, &daemon->registry, on_loaded, daemon);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void stop(pd_daemon *daemon)
{
    daemon->phase = DRAINING;
    pd_service_fall_silent(&daemon->service);
    pd_sockets_close(&daemon->sockets);
    pd_team_stop(&daemon->team);
    uv_run(&daemon->loop, UV_RUN_NOWAIT); /* the workers' last mail */
    uv_walk(&daemon->loop, close_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    pd_registry_free(&daemon->registry);
    pd_service_free(&daemon->service);
}

bool pd_daemon_run(const pd_flags *flags)
{
    pd_daemon daemon = {.flags = flags};
    pd_error err;

    daemon.registry = (pd_registry){.crew = &daemon.team.crew, .mailbox = &daemon.mailbox};
    daemon.updater = (pd_updater){&daemon.loop, &daemon.registry, &daemon.reloader};
    daemon.reloader =
        (pd_reloader){&daemon.loop, flags, &daemon.registry, &daemon.team, &daemon.sockets, &daemon.service};
    daemon.reloader.settings = pd_settings_load(flags, &err);
    if (!daemon.reloader.settings) {
        pd_log(PD_LOG_ERROR, "%s", err.message);
        return false;
    }

    int status = uv_loop_init(&daemon.loop);
    if (status == 0) {
        if (start(&daemon, &err))
            uv_run(&daemon.loop, UV_RUN_DEFAULT);
        else
            pd_log(PD_LOG_ERROR, "%s", err.message);
        stop(&daemon);
    } else {
        pd_log(PD_LOG_ERROR, "cannot make the event loop: %s", uv_strerror(status));
    }
    pd_reloader_free(&daemon.reloader);
    return daemon.ok;
}
