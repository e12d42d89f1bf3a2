#include "client/c/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static int connect_to(const struct sockaddr *place, socklen_t size, uint64_t timeout_us, pd_error *err)
{
    /* Linux applies the send timeout to connect(); our sends never block. */
    const struct timeval timeout = {(time_t)(timeout_us / 1000000), (suseconds_t)(timeout_us % 1000000)};
    const int on = 1;
    int fd = socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        pd_fail_errno(err, "cannot make a socket");
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (place->sa_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    }
    if (connect(fd, place, size) == 0)
        return fd;

    if (errno == EINTR) {
        pd_fail(err, PD_INTERRUPTED, "interrupted");
    } else if (errno == EAGAIN || errno == EINPROGRESS) {
        pd_fail(err, PD_TIMED_OUT, "no answer in time");
    } else if (errno == ENOENT || errno == ECONNREFUSED) {
        pd_fail(err, PD_UNAVAILABLE, "no daemon listens there");
    } else {
        pd_fail_errno(err, "connect");
        err->code = errno == EACCES ? PD_DENIED : PD_UNAVAILABLE;
    }
    close(fd);
    return -1;
}

int pd_dial(const pd_address *address, uint64_t timeout_us, pd_error *err)
{
    if (address->carrier != PD_TCP)
        return connect_to((const struct sockaddr *)&address->local, sizeof address->local, timeout_us, err);

    struct addrinfo *places = pd_address_resolve(address, err);
    int fd = -1;

    if (!places)
        return -1;
    for (const struct addrinfo *place = places; place; place = place->ai_next) {
        fd = connect_to(place->ai_addr, place->ai_addrlen, timeout_us, err);
        if (fd >= 0 || err->code == PD_INTERRUPTED)
            break;
    }
    freeaddrinfo(places);
    return fd;
}
