/* Tells systemd how the daemon is doing, and feeds its watchdog for as long as every thread answers.
 *
 * Threads: the main thread's. */
#ifndef PD_SERVICE_H
#define PD_SERVICE_H

#include "daemon/roll_call.h"

/* Without systemd it stays {0}, to which these functions do nothing. */
typedef struct {
    uint64_t patience_us; /* how long systemd waits for a sign of life */
    bool has_watchdog, is_loading;
    unsigned missed_beats;
    uv_timer_t beat;
    pd_roll_call roll_call;
} pd_service;

/* From here until it is ready, systemd keeps waiting however long the models take. */
bool pd_service_start(pd_service *service, uv_loop_t *loop, const pd_crew *crew, pd_mailbox *mailbox, pd_error *err);

/* After starting, and after each reload. `failure` is why the reload changed nothing, or NULL. */
void pd_service_report_ready(pd_service *service, const pd_error *failure);

void pd_service_report_reloading(pd_service *service);

/* Falls silent afterwards. */
void pd_service_report_stopping(pd_service *service, uint64_t drain_timeout_ms);

/* Nothing is reported after this, and no more mail goes to the crew. */
void pd_service_fall_silent(pd_service *service);

/* Once the crew has stopped, and its last mail has been opened. */
void pd_service_free(pd_service *service);

#endif
