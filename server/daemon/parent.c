#include "daemon/parent.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The parent sends nothing, so any event means that it has gone. */
static void on_event(uv_poll_t *watch, int status, int events)
{
    pd_parent *parent = watch->data;

    while (parent->watch_count > 0)
        uv_close((uv_handle_t *)&parent->watches[--parent->watch_count], NULL);
    parent->on_gone(parent);
}

static int watch(pd_parent *parent, uv_loop_t *loop, int fd)
{
    uv_poll_t *poll = &parent->watches[parent->watch_count];
    int status = uv_poll_init(loop, poll, fd);

    if (status != 0)
        return status;
    parent->fds[parent->watch_count++] = fd;
    poll->data = parent;
    return uv_poll_start(poll, UV_READABLE, on_event);
}

bool pd_parent_watch(pd_parent *parent, uv_loop_t *loop, int fd, void (*on_gone)(pd_parent *), pd_error *err)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    *parent = (pd_parent){.on_gone = on_gone};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
        return pd_fail_errno(err, "--parent-fd");

    int process = (int)syscall(SYS_pidfd_open, credentials.pid, 0);
    if (process < 0 && errno == ESRCH)
        return pd_fail(err, PD_UNAVAILABLE, "the process that started this daemon has gone");

    int status = watch(parent, loop, fd);
    if (status == 0 && process >= 0)
        status = watch(parent, loop, process);
    return status == 0 || pd_fail(err, PD_SYSTEM, "cannot watch --parent-fd: %s", uv_strerror(status));
}

void pd_parent_report_ready(const pd_parent *parent)
{
    static const char ready[] = "ready\n";

    if (parent->watch_count > 0)
        send(parent->fds[0], ready, sizeof ready - 1, MSG_NOSIGNAL);
}
