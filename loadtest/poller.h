/* Finds the connections of one thread that may have a reply, and sleeps until one may.
 *
 * Rings are scanned, since a look at one is a load from memory. So are one or
 * two sockets, which saves a system call before each read. More sockets go in
 * an epoll set, where the idle ones cost nothing.
 *
 * Threads: a poller belongs to one thread at a time. */
#ifndef LOAD_POLLER_H
#define LOAD_POLLER_H

#include <poll.h>

#include "loadtest/connection.h"

/* Starts as {.epoll = -1}. */
typedef struct {
    load_connection **candidates; /* what load_poller_look() found */

    int epoll; /* -1 if every connection that awaits a reply is scanned */
    load_connection **scanned;
    size_t scanned_count;
    struct pollfd *descriptors;
} load_poller;

/* Borrows the connections, which must be open. */
bool load_poller_init(load_poller *poller, load_connection connections[], size_t count, pd_arena *arena, pd_error *err);

/* Call it after every attempt to send. */
void load_poller_watch(load_poller *poller, load_connection *connection, bool has_sent);

/* Returns the number of candidates. The caller takes the replies of each. Never waits. */
size_t load_poller_look(load_poller *poller);

void load_poller_sleep(load_poller *poller, uint64_t longest_ns);

void load_poller_close(load_poller *poller);

#endif
