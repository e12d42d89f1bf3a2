#include "daemon/service.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"
#include "common/text.h"

enum { BEATS_PER_PATIENCE = 4, BEATS_TO_WARN = 2, US_PER_MS = 1000 };
#define DEFAULT_PATIENCE_US UINT64_C(30000000)

/* More time to load puts the watchdog off as well, so it too is asked for only while every thread answers. */
static void on_all_answered(pd_roll_call *roll_call)
{
    pd_service *service = PD_CONTAINER(roll_call, pd_service, roll_call);

    service->missed_beats = 0;
    if (service->patience_us == 0)
        return;
    if (service->has_watchdog)
        sd_notify(false, "WATCHDOG=1");
    if (service->is_loading)
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%" PRIu64, service->patience_us);
}

static void name_stuck_threads(const pd_roll_call *roll_call)
{
    for (size_t i = 0; i < roll_call->crew->count; i++)
        if (pd_roll_call_awaits(roll_call, i))
            pd_log(PD_LOG_ERROR, "worker %zu is stuck, so systemd gets no sign of life", i);
}

static void on_beat(uv_timer_t *beat)
{
    pd_service *service = PD_CONTAINER(beat, pd_service, beat);

    if (service->roll_call.missing > 0) {
        if (++service->missed_beats == BEATS_TO_WARN)
            name_stuck_threads(&service->roll_call);
    } else if (service->has_watchdog || service->is_loading) {
        pd_roll_call_start(&service->roll_call);
    }
}

static void report_loading(pd_service *service, const char *state)
{
    service->is_loading = true;
    sd_notifyf(false, "%s\nEXTEND_TIMEOUT_USEC=%" PRIu64, state, service->patience_us);
}

bool pd_service_start(pd_service *service, uv_loop_t *loop, const pd_crew *crew, pd_mailbox *mailbox, pd_error *err)
{
    if (!getenv("NOTIFY_SOCKET"))
        return true;
    service->roll_call = (pd_roll_call){crew, mailbox, NULL, on_all_answered};
    if (!pd_roll_call_prepare(&service->roll_call, err))
        return false;
    service->has_watchdog = sd_watchdog_enabled(false, &service->patience_us) > 0;
    if (!service->has_watchdog)
        service->patience_us = DEFAULT_PATIENCE_US;

    uint64_t period_ms = pd_divide_up(service->patience_us / BEATS_PER_PATIENCE + 1, US_PER_MS);
    uv_timer_init(loop, &service->beat);
    uv_timer_start(&service->beat, on_beat, period_ms, period_ms);
    report_loading(service, "STATUS=Loading the models");
    return true;
}

void pd_service_report_ready(pd_service *service, const pd_error *failure)
{
    pd_error status = {.message = "Serving"};

    if (service->patience_us == 0)
        return;
    if (failure)
        pd_error_append(&status, " as before, since the reload failed: %s", failure->message);
    pd_text_make_printable(status.message); /* a file's name could add an assignment */
    service->is_loading = false;
    sd_notifyf(false, "READY=1\nSTATUS=%s", status.message);
}

void pd_service_report_reloading(pd_service *service)
{
    if (service->patience_us > 0)
        report_loading(service, "RELOADING=1\nSTATUS=Serving, and reloading");
}

void pd_service_report_stopping(pd_service *service, uint64_t drain_timeout_ms)
{
    if (service->patience_us == 0)
        return;
    sd_notifyf(false, "STOPPING=1\nSTATUS=Answering the last requests\nEXTEND_TIMEOUT_USEC=%" PRIu64,
               drain_timeout_ms * US_PER_MS + service->patience_us);
    pd_service_fall_silent(service);
}

void pd_service_fall_silent(pd_service *service)
{
    if (service->patience_us > 0)
        uv_timer_stop(&service->beat);
    service->patience_us = 0;
}

void pd_service_free(pd_service *service)
{
    pd_roll_call_free(&service->roll_call);
}
