/* Discards for a moment what a refused client is still sending. Closing at once would reset the connection, and many
 * clients would report that instead of reading the refusal. */
#ifndef PD_HTTP_LINGER_H
#define PD_HTTP_LINGER_H

#include <stdbool.h>
#include <uv.h>

/* Takes a descriptor of its own for the socket. After true, on_done() is called later. */
bool pd_linger(uv_loop_t *loop, int fd, void (*on_done)(void *context), void *context);

#endif
