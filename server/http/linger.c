#include "http/linger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util.h"

enum { LINGER_MS = 2000 };

typedef struct {
    int fd;
    uv_poll_t poll;
    uv_timer_t timer;
    void (*on_done)(void *context);
    void *context;
} lingerer;

static void on_timer_closed(uv_handle_t *timer)
{
    lingerer *self = PD_CONTAINER(timer, lingerer, timer);

    close(self->fd);
    self->on_done(self->context);
    free(self);
}

static void on_poll_closed(uv_handle_t *poll)
{
    uv_close((uv_handle_t *)&PD_CONTAINER(poll, lingerer, poll)->timer, on_timer_closed);
}

static void finish(uv_timer_t *timer)
{
    uv_timer_stop(timer);
    uv_close((uv_handle_t *)&PD_CONTAINER(timer, lingerer, timer)->poll, on_poll_closed);
}

static void discard(uv_poll_t *poll, int status, int events)
{
    lingerer *self = PD_CONTAINER(poll, lingerer, poll);
    char unused[64 * PD_KIB];

    if (status < 0 || recv(self->fd, unused, sizeof unused, MSG_TRUNC) == 0)
        finish(&self->timer);
}

int pd_linger(uv_loop_t *loop, int fd, void (*on_done)(void *context), void *context)
{
    lingerer *self = malloc(sizeof *self);

    if (!self)
        return -1;
    *self = (lingerer){fcntl(fd, F_DUPFD_CLOEXEC, 0), .on_done = on_done, .context = context};
    if (self->fd < 0 || uv_poll_init(loop, &self->poll, self->fd) != 0) {
        if (self->fd >= 0)
            close(self->fd);
        free(self);
        return -1;
    }
    uv_poll_start(&self->poll, UV_READABLE, discard);
    uv_timer_init(loop, &self->timer);
    uv_timer_start(&self->timer, finish, LINGER_MS, 0);
    return self->fd;
}
