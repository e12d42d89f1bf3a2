#include "daemon/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/util.h"

static void on_readable(uv_poll_t *watch, int status, int events)
{
    pd_signals *signals = PD_CONTAINER(watch, pd_signals, watch);
    struct signalfd_siginfo received;

    if (read(signals->fd, &received, sizeof received) == sizeof received)
        signals->on_signal(signals, (int)received.ssi_signo);
}

bool pd_signals_watch(pd_signals *signals, uv_loop_t *loop, void (*on_signal)(pd_signals *, int), pd_error *err)
{
    sigset_t watched;

    sigemptyset(&watched);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &watched, NULL);

    *signals = (pd_signals){on_signal, signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (signals->fd < 0)
        return pd_fail_errno(err, "cannot watch for signals");

    int status = uv_poll_init(loop, &signals->watch, signals->fd);
    if (status == 0)
        status = uv_poll_start(&signals->watch, UV_READABLE, on_readable);
    return status == 0 || pd_fail(err, PD_SYSTEM, "cannot watch for signals: %s", uv_strerror(status));
}
