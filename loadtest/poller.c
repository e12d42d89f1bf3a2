#include "loadtest/poller.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "proto/address.h"

enum { SCANNED_SOCKETS_MAX = 2, EVENTS_MAX = 64 };

static bool is_registered(const load_connection *connection)
{
    return connection->registered == pd_connection_number(connection->client);
}

/* Closing a socket takes it out of the set, so each new connection of a client is added again. */
static bool try_to_register(load_poller *poller, load_connection *connection)
{
    if (is_registered(connection))
        return true;

    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    int fd = pd_sleep_descriptor(connection->client);
    if (fd >= 0 && epoll_ctl(poller->epoll, EPOLL_CTL_ADD, fd, &event) == 0)
        connection->registered = pd_connection_number(connection->client);
    pd_woke(connection->client);
    return is_registered(connection);
}

bool load_poller_init(load_poller *poller, load_connection connections[], size_t count, pd_arena *arena, pd_error *err)
{
    pd_address address;

    poller->candidates = pd_arena_alloc(arena, count + EVENTS_MAX, sizeof *poller->candidates, err);
    poller->scanned = pd_arena_alloc(arena, count, sizeof *poller->scanned, err);
    poller->descriptors = pd_arena_alloc(arena, count, sizeof *poller->descriptors, err);
    if (!poller->candidates || !poller->scanned || !poller->descriptors ||
        !pd_address_parse(connections[0].address, &address, err))
        return false;
    if (address.carrier == PD_SHM || count <= SCANNED_SOCKETS_MAX)
        return true;

    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll < 0)
        return pd_fail_errno(err, "cannot make an epoll set");
    for (size_t i = 0; i < count; i++)
        try_to_register(poller, &connections[i]);
    return true;
}

void load_poller_watch(load_poller *poller, load_connection *connection, bool has_sent)
{
    /* While sending, the client may have read the replies to earlier requests, and epoll cannot see those. */
    bool had_others = connection->in_flight > (size_t)has_sent;

    if (connection->is_scanned || (poller->epoll >= 0 && !had_others && is_registered(connection)))
        return;
    connection->is_scanned = true;
    poller->scanned[poller->scanned_count++] = connection;
}

static size_t add_readable(load_poller *poller, size_t count)
{
    struct epoll_event events[EVENTS_MAX];
    int ready = epoll_wait(poller->epoll, events, EVENTS_MAX, 0);

    for (int i = 0; i < ready; i++)
        poller->candidates[count++] = events[i].data.ptr;
    return count;
}

size_t load_poller_look(load_poller *poller)
{
    size_t count = 0, kept = 0;

    for (size_t i = 0; i < poller->scanned_count; i++) {
        load_connection *connection = poller->scanned[i];

        connection->is_scanned = connection->in_flight && (poller->epoll < 0 || !try_to_register(poller, connection));
        if (connection->is_scanned)
            poller->scanned[kept++] = connection;
        if (connection->in_flight)
            poller->candidates[count++] = connection;
    }
    poller->scanned_count = kept;
    return poller->epoll < 0 ? count : add_readable(poller, count);
}

void load_poller_sleep(load_poller *poller, uint64_t longest_ns)
{
    const struct timespec timeout = pd_timespec(longest_ns);
    size_t asked = 0;
    bool may_sleep = true;

    if (poller->epoll >= 0 && poller->scanned_count == 0) {
        ppoll(&(struct pollfd){poller->epoll, POLLIN}, 1, &timeout, NULL);
        return;
    }
    for (; may_sleep && asked < poller->scanned_count; asked++) {
        poller->descriptors[asked] = (struct pollfd){pd_sleep_descriptor(poller->scanned[asked]->client), POLLIN};
        may_sleep = poller->descriptors[asked].fd >= 0;
    }
    if (may_sleep && poller->epoll < 0)
        ppoll(poller->descriptors, asked, &timeout, NULL);
    for (size_t i = 0; i < asked; i++)
        pd_woke(poller->scanned[i]->client);
}

void load_poller_close(load_poller *poller)
{
    if (poller->epoll >= 0)
        close(poller->epoll);
    poller->epoll = -1;
}
