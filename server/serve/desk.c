#include "serve/desk.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/hash.h"

/* The longest job that each lane takes, and its longest batch, by the plan's estimate. */
static const uint64_t job_ns[PD_LARGE] = {[PD_QUICK] = 30 * PD_MICROSECOND, [PD_MEDIUM] = 1 * PD_MILLISECOND};
static const uint64_t batch_ns[PD_LARGE] = {[PD_QUICK] = 100 * PD_MICROSECOND, [PD_MEDIUM] = 3 * PD_MILLISECOND};

/* ---- Freeing ---- */

static void free_desk(uv_work_t *disposal)
{
    pd_desk *desk = PD_CONTAINER(disposal, pd_desk, disposal);

    pd_model_version_release(desk->version);
    pd_ledger_release(desk->ledger);
}

static void after_freeing_desk(uv_work_t *disposal, int status)
{
    free(PD_CONTAINER(disposal, pd_desk, disposal));
}

void pd_desk_release(pd_desk *desk)
{
    if (--desk->references == 0)
        uv_queue_work(desk->desks->loop, &desk->disposal, free_desk, after_freeing_desk);
}

static void free_plan(uv_work_t *disposal)
{
    pd_plan_free(PD_CONTAINER(disposal, pd_station, disposal)->plan);
}

static void after_freeing_plan(uv_work_t *disposal, int status)
{
    pd_station *station = PD_CONTAINER(disposal, pd_station, disposal);

    pd_desk_release(station->desk);
    free(station);
}

void pd_station_release(pd_station *station)
{
    if (--station->references > 0)
        return;
    if (!station->owns_plan)
        after_freeing_plan(&station->disposal, 0);
    else
        uv_queue_work(station->desk->desks->loop, &station->disposal, free_plan, after_freeing_plan);
}

/* ---- Stations ---- */

static size_t samples_within(const pd_plan_info *plan, uint64_t ns, size_t arena_size)
{
    size_t in_time = ns < plan->fixed_ns ? 0 : (ns - plan->fixed_ns) / PD_MAX(plan->sample_ns, 1);

    return PD_MIN(in_time, pd_run_capacity(plan, arena_size));
}

static void add_station(pd_desk *desk, pd_station *station, pd_variant_plan plan, bool owns_plan)
{
    *station = (pd_station){desk, plan.variant, plan.plan, owns_plan, pd_plan_describe(plan.plan)};
    for (pd_lane lane = PD_QUICK; lane < PD_LARGE; lane++) {
        size_t arena_size = desk->desks->arena_sizes[lane];
        station->job_limits[lane] = samples_within(station->info, job_ns[lane], arena_size);
        pd_batcher_init(&station->batchers[lane], &desk->batching, station->info,
                        samples_within(station->info, batch_ns[lane], arena_size));
        station->backlogs[lane].full = station->batchers[lane].full;
        station->backlogs[lane].run_cost =
            (double)station->info->fixed_ns / (double)PD_MAX(station->info->sample_ns, 1);
    }
    station->backlogs[PD_LARGE].full = 1;
    desk->references++;
    pd_station_retain(station);
    DL_APPEND(desk->stations, station);
    desk->station_count++;
}

static void withdraw_station(pd_desk *desk, pd_station *station)
{
    DL_DELETE(desk->stations, station);
    desk->station_count--;
    desk->desks->generation++;
    pd_station_release(station);
}

static void make_room_for_a_station(pd_desk *desk)
{
    pd_station *station, *oldest = NULL;

    if (desk->station_count < desk->desks->max_plans)
        return;
    DL_FOREACH (desk->stations, station)
        if (station->owns_plan && (!oldest || station->last_use < oldest->last_use))
            oldest = station;
    if (oldest)
        withdraw_station(desk, oldest);
}

void pd_desk_adopt_plan(pd_desk *desk, pd_station *station, pd_variant_plan plan)
{
    make_room_for_a_station(desk);
    add_station(desk, station, plan, true);
    if (desk->is_withdrawn)
        withdraw_station(desk, station);
}

pd_station *pd_desk_find_station(pd_desk *desk, const pd_variant *variant, const pd_shape shapes[], size_t *samples)
{
    pd_station *station;

    DL_FOREACH (desk->stations, station)
        if (station->variant == variant && pd_plan_fits(station->plan, shapes, samples))
            break;
    return station;
}

bool pd_desk_has_room(const pd_desk *desk, const pd_caller *caller, pd_error *err)
{
    size_t queued = pd_counter_read(&desk->tally->queued);

    return (caller->outstanding > 0 ? queued : desk->lone_requests) < desk->batching.max_queue ||
           pd_fail(err, PD_OVERLOADED, "max_queue requests are waiting for \"%s\"; try again later",
                   desk->ledger->name);
}

/* ---- The table ---- */

static pd_desk **bucket_of(pd_desks *desks, const char *name)
{
    return &desks->buckets[pd_hash(name, strlen(name), 0) % PD_DESK_BUCKETS];
}

static void remove_desk(pd_desks *desks, pd_desk *desk)
{
    LL_DELETE2(*bucket_of(desks, desk->ledger->name), desk, next_in_bucket);
    DL_DELETE(desks->by_name, desk);
    desks->count--;
    desk->is_withdrawn = true;
    while (desk->stations)
        withdraw_station(desk, desk->stations);
    pd_desk_release(desk);
}

static pd_desk *look_up(pd_desks *desks, const char *name)
{
    pd_desk *desk = *bucket_of(desks, name);

    while (desk && strcmp(desk->ledger->name, name) != 0)
        desk = desk->next_in_bucket;
    return desk;
}

static int compare_names(const pd_desk *a, const pd_desk *b)
{
    return strcmp(a->ledger->name, b->ledger->name);
}

/* Whole cache lines, since its neighbours are other workers'. */
pd_desk *pd_desk_reserve(void)
{
    return aligned_alloc(PD_CACHE_LINE, pd_round_up(sizeof(pd_desk), PD_CACHE_LINE));
}

static void set_up_desk(pd_desk *desk, pd_desks *desks, pd_ledger *ledger, pd_model_version *version,
                        const pd_batching *batching)
{
    *desk = (pd_desk){
        .desks = desks,
        .version = pd_model_version_retain(version),
        .ledger = pd_ledger_retain(ledger),
        .tally = &ledger->tallies[desks->worker],
        .batching = *batching,
        .references = 1,
    };
    for (size_t i = 0; i < version->prepared_count; i++) {
        pd_station *station = malloc(sizeof *station);
        if (station) /* or else the first request for it has it compiled again */
            add_station(desk, station, version->prepared[i], false);
    }
}

void pd_desks_install(pd_desks *desks, pd_desk *desk, pd_ledger *ledger, pd_model_version *version,
                      const pd_batching *batching)
{
    pd_desk **bucket = bucket_of(desks, ledger->name);

    pd_desks_remove(desks, ledger->name);
    set_up_desk(desk, desks, ledger, version, batching);
    LL_PREPEND2(*bucket, desk, next_in_bucket);
    DL_INSERT_INORDER(desks->by_name, desk, compare_names);
    desks->count++;
}

void pd_desks_remove(pd_desks *desks, const char *name)
{
    pd_desk *desk = look_up(desks, name);

    if (desk)
        remove_desk(desks, desk);
}

void pd_desks_clear(pd_desks *desks)
{
    while (desks->by_name)
        remove_desk(desks, desks->by_name);
}

pd_desk *pd_desks_find(pd_desks *desks, const char *name, pd_error *err)
{
    pd_desk *found = look_up(desks, name);

    if (found)
        return found;
    pd_fail(err, PD_UNKNOWN_MODEL, "there is no model named \"%.100s\"; %s", name,
            desks->by_name ? "the models are" : "none is loaded");
    for (const pd_desk *desk = desks->by_name; desk; desk = desk->next)
        pd_error_append(err, "%s \"%s\"", desk == desks->by_name ? "" : ",", desk->ledger->name);
    return NULL;
}
