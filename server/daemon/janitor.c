#include "daemon/janitor.h"

#include <malloc.h>

#include "common/bulk.h"

enum { DELAY_MS = 1000 }; /* so that changes in quick succession reuse their pages */

void pd_janitor_tidy(void)
{
    pd_bulk_free_spares();
    malloc_trim(0);
}

static void on_delay_over(uv_timer_t *delay)
{
    pd_janitor_tidy();
}

static void on_spare(void *janitor)
{
    pd_janitor_call(janitor);
}

static void on_called(uv_async_t *bell)
{
    pd_janitor *janitor = PD_CONTAINER(bell, pd_janitor, bell);

    if (!uv_is_active((uv_handle_t *)&janitor->delay))
        uv_timer_start(&janitor->delay, on_delay_over, DELAY_MS, 0);
}

bool pd_janitor_start(pd_janitor *janitor, uv_loop_t *loop, pd_error *err)
{
    int status = uv_async_init(loop, &janitor->bell, on_called);

    uv_timer_init(loop, &janitor->delay);
    if (status != 0)
        return pd_fail(err, PD_SYSTEM, "cannot watch the daemon's memory: %s", uv_strerror(status));
    pd_bulk_keep_spares(on_spare, janitor);
    return true;
}

void pd_janitor_stop(void)
{
    pd_bulk_keep_spares(NULL, NULL);
    pd_bulk_free_spares();
}

void pd_janitor_call(pd_janitor *janitor)
{
    uv_async_send(&janitor->bell);
}
