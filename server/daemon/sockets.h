/* All that the daemon listens on: the sockets that systemd hands over, and those that the settings add.
 *
 * Threads: the main thread's. */
#ifndef PD_SOCKETS_H
#define PD_SOCKETS_H

#include "daemon/settings.h"
#include "net/listener.h"

typedef struct {
    size_t count;
    pd_listener listeners[2 * PD_MAX_LISTENERS];
} pd_sockets;

/* Needs pd_sockets_close() even if it fails. */
bool pd_sockets_open(pd_sockets *sockets, const pd_settings *settings, pd_error *err);

/* Fails if these settings would leave a socket open to other machines without a token. */
bool pd_sockets_check_guarded(const pd_sockets *sockets, const pd_settings *settings, pd_error *err);

bool pd_sockets_have_http(const pd_sockets *sockets);

void pd_sockets_start(pd_sockets *sockets, uv_loop_t *loop, pd_accept_fn *on_accept, void *context);

/* May be called again. The struct must last until the loop has run again. */
void pd_sockets_close(pd_sockets *sockets);

#endif
