/* Discards for a moment what a refused client is still sending. Closing at once would reset the connection, and many
 * clients would report that instead of reading the refusal. */
#ifndef PD_HTTP_LINGER_H
#define PD_HTTP_LINGER_H

#include <uv.h>

/* Returns a descriptor of its own for the socket, which lasts until on_done(), or else -1. Shutting it down ends the
 * wait. */
int pd_linger(uv_loop_t *loop, int fd, void (*on_done)(void *context), void *context);

#endif
