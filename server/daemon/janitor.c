#include "daemon/janitor.h"

#include <malloc.h>

#include "common/util.h"

enum { DELAY_MS = 1000 }; /* so that changes in quick succession reuse their pages */

static void tidy(uv_timer_t *delay)
{
    malloc_trim(0);
}

static void on_called(uv_async_t *bell)
{
    pd_janitor *janitor = PD_CONTAINER(bell, pd_janitor, bell);

    if (!uv_is_active((uv_handle_t *)&janitor->delay))
        uv_timer_start(&janitor->delay, tidy, DELAY_MS, 0);
}

bool pd_janitor_start(pd_janitor *janitor, uv_loop_t *loop, pd_error *err)
{
    int status = uv_async_init(loop, &janitor->bell, on_called);

    uv_timer_init(loop, &janitor->delay);
    return status == 0 || pd_fail(err, PD_SYSTEM, "cannot watch the daemon's memory: %s", uv_strerror(status));
}

void pd_janitor_call(pd_janitor *janitor)
{
    uv_async_send(&janitor->bell);
}
