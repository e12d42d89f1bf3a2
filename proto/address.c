#include "proto/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

#define SYSTEM_SOCKET "/run/predictd/predictd.sock"

static bool parse_path(pd_carrier carrier, const char *path, pd_address *address, pd_error *err)
{
    size_t length = strlen(path);

    if (length == 0)
        return pd_fail(err, PD_BAD_SETTING, "the socket's path is missing");
    if (length >= sizeof address->local.sun_path)
        return pd_fail(err, PD_BAD_SETTING, "the path has %zu bytes, and a Unix socket's may have %zu", length,
                       sizeof address->local.sun_path - 1);
    *address = (pd_address){.carrier = carrier, .local.sun_family = AF_UNIX};
    memcpy(address->local.sun_path, path, length);
    snprintf(address->text, sizeof address->text, "%s:%s", carrier == PD_SHM ? "shm" : "unix", path);
    return true;
}

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits > 0 && digits <= 5 && text[digits] == '\0' && strtol(text, NULL, 10) <= UINT16_MAX;
}

static bool parse_host_and_port(pd_carrier carrier, const char *text, pd_address *address, pd_error *err)
{
    const char *scheme = carrier == PD_TCP ? "tcp" : "http";
    const char *colon = strrchr(text, ':');

    if (!colon || colon == text || *text == '/' || !is_port(colon + 1))
        return pd_fail(err, PD_BAD_SETTING, "expected %s:HOST:PORT with a port up to 65535, as in %s:127.0.0.1:7070",
                       scheme, scheme);

    bool has_brackets = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - (has_brackets ? 2 : 0);
    if (length >= sizeof address->host)
        return pd_fail(err, PD_BAD_SETTING, "the host name is too long");
    *address = (pd_address){.carrier = carrier};
    memcpy(address->host, text + has_brackets, length);
    snprintf(address->port, sizeof address->port, "%s", colon + 1);
    snprintf(address->text, sizeof address->text, "%s:%s", scheme, text);
    return true;
}

static bool parse(const char *text, pd_address *address, pd_error *err)
{
    if (pd_text_after(text, "unix:"))
        return parse_path(PD_UNIX, pd_text_after(text, "unix:"), address, err);
    if (pd_text_after(text, "shm:"))
        return parse_path(PD_SHM, pd_text_after(text, "shm:"), address, err);
    if (pd_text_after(text, "tcp:"))
        return parse_host_and_port(PD_TCP, pd_text_after(text, "tcp:"), address, err);
    if (pd_text_after(text, "http:"))
        return parse_host_and_port(PD_HTTP, pd_text_after(text, pd_text_after(text, "http://") ? "http://" : "http:"),
                                   address, err);
    if (text[strcspn(text, ":/")] == ':')
        return pd_fail(err, PD_BAD_SETTING,
                       "expected unix:PATH, shm:PATH, tcp:HOST:PORT, http:HOST:PORT or a socket's path");
    return parse_path(PD_SHM, text, address, err);
}

bool pd_address_parse(const char *text, pd_address *address, pd_error *err)
{
    if (parse(text, address, err))
        return true;
    pd_error_prefix(err, "address \"%.200s\"", text);
    return false;
}

bool pd_address_is_private(const pd_address *address)
{
    struct in_addr four;
    struct in6_addr six;

    if (inet_pton(AF_INET, address->host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, address->host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return pd_address_is_local(address) || strcasecmp(address->host, "localhost") == 0;
}

static bool make_private_folder(const char *path, pd_error *err)
{
    struct stat status;

    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return pd_fail_errno(err, "cannot make the default socket's folder %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 0077))
        return pd_fail(err, PD_DENIED, "%s is not a folder that only you can enter; remove it, or give an address",
                       path);
    return true;
}

bool pd_address_default(pd_address *address, pd_error *err)
{
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    char folder[PATH_MAX], path[PATH_MAX + 8];

    if (runtime && runtime[0] == '/')
        snprintf(folder, sizeof folder, "%s/predictd", runtime);
    else
        snprintf(folder, sizeof folder, "/tmp/predictd-%u", (unsigned)geteuid());
    snprintf(path, sizeof path, "%s/socket", folder);
    return make_private_folder(folder, err) && pd_address_parse(path, address, err);
}

bool pd_address_find_daemon(pd_address *address, pd_error *err)
{
    bool has_own_place = pd_address_default(address, err);

    if ((has_own_place && access(address->local.sun_path, F_OK) == 0) || access(SYSTEM_SOCKET, F_OK) != 0)
        return has_own_place;
    return pd_address_parse(SYSTEM_SOCKET, address, err);
}

void pd_address_anchor(pd_address *address)
{
    char folder[PATH_MAX], path[PATH_MAX + sizeof address->local.sun_path];
    pd_error too_long;

    if (!pd_address_is_local(address) || address->local.sun_path[0] == '/' || !getcwd(folder, sizeof folder))
        return;
    snprintf(path, sizeof path, "%s/%s", folder, address->local.sun_path);
    parse_path(address->carrier, path, address, &too_long);
}

struct addrinfo *pd_address_resolve(const pd_address *address, pd_error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int status = getaddrinfo(address->host, address->port, &hints, &found);

    if (status == 0)
        return found;
    pd_fail(err, PD_UNAVAILABLE, "cannot resolve \"%s\": %s", address->host, gai_strerror(status));
    return NULL;
}
