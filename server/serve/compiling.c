#include "serve/compiling.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* ---- Taking turns ---- */

static bool needs_compiling(const pd_desk *desk, const pd_plan_waiter *waiter)
{
    return !desk->compiling_for && !waiter->caller->awaits_plan;
}

static void add_waiter(pd_desk *desk, pd_plan_waiter *waiter)
{
    if (waiter->caller->awaits_plan) {
        DL_APPEND(waiter->caller->later_waiters, waiter);
        return;
    }
    if (desk->compiling_for)
        DL_APPEND(desk->waiters, waiter);
    else
        desk->compiling_for = waiter;
    waiter->caller->awaits_plan = true;
    desk->lone_requests++;
    pd_counter_add(&desk->tally->queued, 1);
}

/* Resumes the waiter, and then its caller's later ones until one has to wait again. */
static void resume_caller(pd_desk *desk, pd_plan_waiter *waiter, const pd_error *failure)
{
    pd_caller *caller = waiter->caller;

    caller->awaits_plan = false;
    desk->lone_requests--;
    pd_counter_subtract(&desk->tally->queued, 1);
    for (;;) {
        bool was_last = !caller->later_waiters; /* the caller may then go with it */
        waiter->resume(waiter, failure);
        if (was_last || caller->awaits_plan)
            return;
        waiter = caller->later_waiters;
        DL_DELETE(caller->later_waiters, waiter);
        failure = NULL;
    }
}

static void end_compiling(pd_desk *desk, const pd_error *failure)
{
    /* While compiling_for is set, whatever else its caller needs goes to the back. */
    resume_caller(desk, desk->compiling_for, desk->is_withdrawn ? NULL : failure);
    desk->compiling_for = NULL;
    while (desk->waiters && !desk->compiling_for) {
        pd_plan_waiter *waiter = desk->waiters;
        DL_DELETE(desk->waiters, waiter);
        resume_caller(desk, waiter, NULL);
    }
    pd_desk_release(desk);
}

/* ---- Building a variant ---- */

typedef struct {
    uv_work_t work;
    pd_desk *desk;
    const pd_variant *variant;
    pd_error failure;
    size_t size;
    uint8_t sampling[];
} variant_order;

static void build_variant(uv_work_t *work)
{
    variant_order *order = PD_CONTAINER(work, variant_order, work);

    order->variant =
        pd_model_version_build_variant(order->desk->version, (pd_bytes){order->sampling, order->size}, &order->failure);
}

static void after_building_variant(uv_work_t *work, int status)
{
    variant_order *order = PD_CONTAINER(work, variant_order, work);

    end_compiling(order->desk, order->variant ? NULL : &order->failure);
    free(order);
}

static bool order_variant(pd_desk *desk, pd_bytes sampling, pd_error *err)
{
    variant_order *order = malloc(sizeof *order + sampling.size);

    if (!order)
        return pd_fail_memory(err);
    *order = (variant_order){.desk = desk, .size = sampling.size};
    memcpy(order->sampling, sampling.data, sampling.size);
    desk->references++;
    uv_queue_work(desk->desks->loop, &order->work, build_variant, after_building_variant);
    return true;
}

bool pd_desk_await_variant(pd_desk *desk, pd_bytes sampling, pd_plan_waiter *waiter, pd_error *err)
{
    if (!pd_desk_has_room(desk, waiter->caller, err) ||
        (needs_compiling(desk, waiter) && !order_variant(desk, sampling, err)))
        return false;
    add_waiter(desk, waiter);
    return true;
}

/* ---- Compiling a plan ---- */

typedef struct {
    uv_work_t work;
    pd_desk *desk;
    pd_variant_plan result;
    pd_station *station; /* allocated ahead, so that a finished plan always has a place */
    pd_error failure;
    pd_shape shapes[];
} plan_order;

static void compile_plan(uv_work_t *work)
{
    plan_order *order = PD_CONTAINER(work, plan_order, work);

    order->result.plan =
        pd_model_version_compile(order->desk->version, order->result.variant, order->shapes, &order->failure);
}

static void after_compiling_plan(uv_work_t *work, int status)
{
    plan_order *order = PD_CONTAINER(work, plan_order, work);
    pd_desk *desk = order->desk;

    if (order->result.plan)
        pd_desk_adopt_plan(desk, order->station, order->result);
    else
        free(order->station);
    end_compiling(desk, order->result.plan ? NULL : &order->failure);
    free(order);
}

static bool order_plan(pd_desk *desk, const pd_variant *variant, const pd_shape shapes[], pd_error *err)
{
    size_t size = pd_network_signature(variant->network)->input_count * sizeof *shapes;
    plan_order *order = malloc(sizeof *order + size);
    pd_station *station = malloc(sizeof *station);

    if (!order || !station) {
        free(order);
        free(station);
        return pd_fail_memory(err);
    }
    *order = (plan_order){.desk = desk, .result.variant = variant, .station = station};
    memcpy(order->shapes, shapes, size);
    desk->references++;
    uv_queue_work(desk->desks->loop, &order->work, compile_plan, after_compiling_plan);
    return true;
}

bool pd_desk_await_station(pd_desk *desk, const pd_variant *variant, const pd_shape shapes[], pd_plan_waiter *waiter,
                           pd_error *err)
{
    if (!pd_desk_has_room(desk, waiter->caller, err) ||
        (needs_compiling(desk, waiter) && !order_plan(desk, variant, shapes, err)))
        return false;
    add_waiter(desk, waiter);
    return true;
}
