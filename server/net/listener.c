#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

enum { RETRY_MS = 100, ACCEPTS_PER_TURN = 64 };

static const int on = 1;

static int make_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool remove_stale_socket(const struct sockaddr_un *place, pd_error *err)
{
    struct stat status;

    if (lstat(place->sun_path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return pd_fail(err, PD_BAD_SETTING, "a file that is not a socket is in the way");

    int probe = make_socket(AF_UNIX);
    int outcome = probe >= 0 && connect(probe, (const struct sockaddr *)place, sizeof *place) == 0 ? 0 : errno;
    if (probe >= 0)
        close(probe);
    if (outcome == 0 || outcome == EAGAIN)
        return pd_fail(err, PD_BAD_SETTING, "another daemon is already listening there");
    errno = outcome;
    if (outcome != ECONNREFUSED)
        return pd_fail_errno(err, "cannot tell whether the socket there is in use");
    return unlink(place->sun_path) == 0 || pd_fail_errno(err, "cannot remove the stale socket");
}

/* Nobody can connect before listen(), so the mode is in force from the first moment. */
static bool bind_local(pd_listener *listener, mode_t mode, pd_error *err)
{
    const struct sockaddr_un *place = &listener->address.local;

    listener->fd = make_socket(AF_UNIX);
    if (listener->fd < 0 || bind(listener->fd, (const struct sockaddr *)place, sizeof *place) != 0)
        return pd_fail_errno(err, "cannot make the socket");
    if (lstat(place->sun_path, &listener->socket_file) != 0 || chmod(place->sun_path, mode) != 0 ||
        listen(listener->fd, SOMAXCONN) != 0)
        return pd_fail_errno(err, "cannot open the socket");
    return true;
}

static bool open_local(pd_listener *listener, mode_t mode, pd_error *err)
{
    struct sockaddr_un copy = listener->address.local;
    int folder = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* Between bind() and listen() a socket looks stale, so daemons that start together take turns.
     * Anyone may hold this lock on a shared folder, so it is not waited for long. */
    for (int tries = 0; folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && tries < 500;
         tries++)
        usleep(1000);

    bool ok = remove_stale_socket(&listener->address.local, err) && bind_local(listener, mode, err);
    if (folder >= 0) {
        flock(folder, LOCK_UN);
        close(folder);
    }
    return ok;
}

static void name_place(pd_carrier carrier, const struct sockaddr_storage *place, socklen_t size, char *text,
                       size_t text_size)
{
    char host[INET6_ADDRSTRLEN] = "?", port[6] = "?";

    getnameinfo((const struct sockaddr *)place, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, text_size, strchr(host, ':') ? "%s:[%s]:%s" : "%s:%s:%s", carrier == PD_HTTP ? "http" : "tcp", host,
             port);
}

static bool open_tcp(pd_listener *listener, pd_error *err)
{
    struct addrinfo *places = pd_address_resolve(&listener->address, err), *place = places;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;

    if (!places)
        return false;

    /* Where a name has both kinds of address, IPv4 is the one that every client tries. */
    while (place && place->ai_family != AF_INET)
        place = place->ai_next;
    place = place ? place : places;
    listener->fd = make_socket(place->ai_family);

    bool ok = listener->fd >= 0 && setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
              bind(listener->fd, place->ai_addr, place->ai_addrlen) == 0 && listen(listener->fd, SOMAXCONN) == 0 &&
              getsockname(listener->fd, (struct sockaddr *)&bound, &size) == 0;
    if (ok)
        name_place(listener->address.carrier, &bound, size, listener->address.text, sizeof listener->address.text);
    else
        pd_fail_errno(err, "cannot open the port");
    freeaddrinfo(places);
    return ok;
}

bool pd_listener_open(pd_listener *listener, const pd_address *address, mode_t mode, pd_error *err)
{
    *listener = (pd_listener){.fd = -1, .address = *address};
    if (pd_address_is_local(address))
        snprintf(listener->address.text, sizeof listener->address.text, "unix:%s", address->local.sun_path);
    if (pd_address_is_local(address) ? open_local(listener, mode, err) : open_tcp(listener, err))
        return true;
    pd_error_prefix(err, "cannot listen on %s", listener->address.text);
    pd_listener_close(listener);
    return false;
}

bool pd_listener_inherit(pd_listener *listener, int fd, bool is_http, pd_error *err)
{
    struct sockaddr_storage place = {0};
    const char *path = ((struct sockaddr_un *)&place)->sun_path;
    socklen_t size = sizeof place;
    char text[sizeof listener->address.text];

    *listener = (pd_listener){.fd = fd, .is_inherited = true};
    if (getsockname(fd, (struct sockaddr *)&place, &size) != 0)
        return pd_fail_errno(err, "cannot find its address");
    if (place.ss_family == AF_INET || place.ss_family == AF_INET6)
        name_place(is_http ? PD_HTTP : PD_TCP, &place, size, text, sizeof text);
    else if (is_http)
        return pd_fail(err, PD_BAD_SETTING, "HTTP is served on TCP ports only");
    else if (place.ss_family == AF_UNIX && path[0])
        snprintf(text, sizeof text, "unix:%s", path);
    else /* an abstract socket has no permissions */
        return pd_fail(err, PD_BAD_SETTING, "it is neither a TCP port nor a Unix socket with a path");
    return pd_address_parse(text, &listener->address, err);
}

static pd_peer identify(pd_carrier carrier, int fd, const struct sockaddr_storage *place, socklen_t place_size)
{
    pd_peer peer = {.carrier = carrier, .is_local = place->ss_family == AF_UNIX, .uid = (uid_t)-1};
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    if (!peer.is_local) {
        name_place(carrier, place, place_size, peer.name, sizeof peer.name);
    } else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0) {
        peer.uid = credentials.uid;
        snprintf(peer.name, sizeof peer.name, "process %d", (int)credentials.pid);
    }
    return peer;
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *retry)
{
    uv_poll_start(&PD_CONTAINER(retry, pd_listener, retry)->poll, UV_READABLE, on_readable);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    pd_listener *listener = PD_CONTAINER(poll, pd_listener, poll);

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct sockaddr_storage place = {0};
        socklen_t size = sizeof place;
        int fd = accept4(listener->fd, (struct sockaddr *)&place, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
            /* The socket stays readable, so looking again at once would spin. */
            pd_log_limited(PD_LOG_WARNING, "cannot accept a connection for now: %s", strerror(errno));
            uv_poll_stop(poll);
            uv_timer_start(&listener->retry, resume, RETRY_MS, 0);
        }
        if (fd < 0)
            return;

        const pd_peer peer = identify(listener->address.carrier, fd, &place, size);
        if (!peer.is_local) {
            setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
            setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
        }
        listener->on_accept(listener->context, fd, &peer);
    }
}

void pd_listener_start(pd_listener *listener, uv_loop_t *loop, pd_accept_fn *on_accept, void *context)
{
    listener->on_accept = on_accept;
    listener->context = context;
    uv_poll_init(loop, &listener->poll, listener->fd);
    uv_timer_init(loop, &listener->retry);
    resume(&listener->retry);
}

void pd_listener_close(pd_listener *listener)
{
    const char *path = listener->address.local.sun_path;
    struct stat status;

    if (listener->fd < 0)
        return;
    if (listener->on_accept) {
        uv_close((uv_handle_t *)&listener->poll, NULL);
        uv_close((uv_handle_t *)&listener->retry, NULL);
    }

    /* Someone may have put another daemon's socket in its place. */
    if (listener->socket_file.st_ino && lstat(path, &status) == 0 && status.st_ino == listener->socket_file.st_ino &&
        status.st_dev == listener->socket_file.st_dev)
        unlink(path);
    close(listener->fd);
    listener->fd = -1;
}
