#include "daemon/sockets.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"

static bool inherit_one(pd_sockets *sockets, int fd, const char *name, pd_error *err)
{
    if (sockets->count == PD_MAX_LISTENERS)
        return pd_fail(err, PD_BAD_SETTING, "systemd may hand over at most %d sockets", PD_MAX_LISTENERS);
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0)
        pd_fail(err, PD_BAD_SETTING, "it is not a listening stream socket; use ListenStream= and Accept=no");
    else if (pd_listener_inherit(&sockets->listeners[sockets->count++], fd, strcmp(name, "http") == 0, err))
        return true;
    pd_error_prefix(err, "cannot use systemd's socket \"%s\"", name);
    return false;
}

static bool inherit(pd_sockets *sockets, pd_error *err)
{
    char **names = NULL;
    int count = sd_listen_fds_with_names(false, &names);
    bool ok = count >= 0 || pd_fail(err, PD_SYSTEM, "cannot take systemd's sockets: %s", strerror(-count));

    for (int i = 0; i < count; i++) {
        ok = ok && inherit_one(sockets, SD_LISTEN_FDS_START + i, names[i], err);
        free(names[i]);
    }
    free(names);
    return ok;
}

static bool is_inherited(const pd_sockets *sockets, const pd_address *address)
{
    for (const pd_listener *listener = sockets->listeners; listener < sockets->listeners + sockets->count; listener++)
        if (listener->is_inherited &&
            (pd_address_is_local(address) ? strcmp(listener->address.local.sun_path, address->local.sun_path)
                                          : strcmp(listener->address.text, address->text)) == 0)
            return true;
    return false;
}

static bool add(pd_sockets *sockets, const pd_address *address, const pd_settings *settings, pd_error *err)
{
    return is_inherited(sockets, address) ||
           pd_listener_open(&sockets->listeners[sockets->count++], address, (mode_t)settings->socket_mode, err);
}

bool pd_sockets_open(pd_sockets *sockets, const pd_settings *settings, pd_error *err)
{
    pd_address private;

    if (!inherit(sockets, err) || !pd_sockets_check_guarded(sockets, settings, err))
        return false;
    for (size_t i = 0; i < settings->listen.count; i++)
        if (!add(sockets, &settings->listen.items[i], settings, err))
            return false;
    return sockets->count > 0 || (pd_address_default(&private, err) && add(sockets, &private, settings, err));
}

bool pd_sockets_check_guarded(const pd_sockets *sockets, const pd_settings *settings, pd_error *err)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (!pd_settings_check_guarded(settings, &sockets->listeners[i].address, err))
            return false;
    return true;
}

bool pd_sockets_have_http(const pd_sockets *sockets)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->listeners[i].address.carrier == PD_HTTP)
            return true;
    return false;
}

void pd_sockets_start(pd_sockets *sockets, uv_loop_t *loop, pd_accept_fn *on_accept, void *context)
{
    for (pd_listener *listener = sockets->listeners; listener < sockets->listeners + sockets->count; listener++) {
        pd_listener_start(listener, loop, on_accept, context);
        pd_log(PD_LOG_INFO, "listening on %s", listener->address.text);
    }
}

void pd_sockets_close(pd_sockets *sockets)
{
    for (size_t i = 0; i < sockets->count; i++)
        pd_listener_close(&sockets->listeners[i]);
}
