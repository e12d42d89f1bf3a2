/* A listening socket.
 *
 * Threads: the main thread's. */
#ifndef PD_LISTENER_H
#define PD_LISTENER_H

#include <sys/stat.h>
#include <uv.h>

#include "proto/address.h"

/* Who is at the other end of an accepted socket. */
typedef struct {
    pd_carrier carrier; /* of its listener */
    bool is_local;      /* came through a Unix socket, so `uid` is known */
    uid_t uid;
    char name[64]; /* for logs */
} pd_peer;

typedef void pd_accept_fn(void *context, int fd, const pd_peer *peer);

typedef struct {
    int fd;
    pd_address address; /* with the port that the system chose, if it was 0 */
    bool is_inherited;
    struct stat socket_file; /* if it is ours to remove */
    uv_poll_t poll;
    uv_timer_t retry;
    pd_accept_fn *on_accept; /* NULL until it starts */
    void *context;
} pd_listener;

/* From here on clients can connect, and wait. Replaces a socket file that no
 * daemon listens on, and never a live one or any other kind of file. */
bool pd_listener_open(pd_listener *listener, const pd_address *address, mode_t mode, pd_error *err);

/* Takes over a socket that already listens, even when it fails. Its file is never removed. */
bool pd_listener_inherit(pd_listener *listener, int fd, bool is_http, pd_error *err);

void pd_listener_start(pd_listener *listener, uv_loop_t *loop, pd_accept_fn *on_accept, void *context);

/* Removes its socket file. The struct must last until the loop has run again. */
void pd_listener_close(pd_listener *listener);

#endif
