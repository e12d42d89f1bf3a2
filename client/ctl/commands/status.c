/* Takes the daemon's totals twice, and shows the rates and percentiles between them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/command.h"
#include "client/ctl/table.h"
#include "common/arena.h"
#include "common/clock.h"
#include "common/util.h"

#define DEFAULT_INTERVAL_NS (500 * PD_MILLISECOND)

enum { OPTION_INTERVAL = 'i', OPTION_WATCH = 'w' };

typedef struct {
    uint64_t interval_ns;
    bool watches;
} settings;

/* The start of an interval: a copy of a status's counts. {0} stands for the daemon's start. */
typedef struct {
    pd_status status;
    uint64_t taken_ns;
    pd_arena arena;
} baseline;

/* ---- For people ---- */

static const pd_column daemon_fields[] = {
    {"Address", "address", PD_SHOW_TEXT},
    {"Version", "version", PD_SHOW_TEXT},
    {"Process", "pid", PD_SHOW_COUNT},
    {"Uptime", "uptime_us", PD_SHOW_MICROSECONDS},
    {"Memory", "resident_bytes", PD_SHOW_BYTES},
    {"Episodes", "episodes", PD_SHOW_COUNT},
    {"Kernels", "kernels", PD_SHOW_TEXT},
    {"Interval", "interval_us", PD_SHOW_MICROSECONDS},
    {0},
};

static const pd_column worker_columns[] = {
    {"WORKER", "index", PD_SHOW_COUNT},        {"CPU", "cpu", PD_SHOW_COUNT},
    {"BUSY", "busy_percent", PD_SHOW_PERCENT}, {"CONNECTIONS", "connections", PD_SHOW_COUNT},
    {"ARENAS", "arena_bytes", PD_SHOW_BYTES},  {"LOCKED", "arenas_locked", PD_SHOW_FLAG},
    {"HTTP", "serves_http", PD_SHOW_FLAG},     {0},
};

static const pd_column total_columns[] = {
    {"MODEL", "name", PD_SHOW_TEXT},
    {"VERSION", "version", PD_SHOW_COUNT},
    {"REQUESTS", "requests", PD_SHOW_COUNT},
    {"ERRORS", "errors", PD_SHOW_COUNT},
    {"ROWS", "rows", PD_SHOW_COUNT},
    {"MEAN BATCH", "mean_batch", PD_SHOW_REAL},
    {"COMPUTE", "compute_us", PD_SHOW_MICROSECONDS},
    {"QUEUED", "queued", PD_SHOW_COUNT},
    {0},
};

static const pd_column live_columns[] = {
    {"LIVE", "name", PD_SHOW_TEXT},
    {"REQUESTS/S", "requests_per_s", PD_SHOW_REAL},
    {"ERRORS/S", "errors_per_s", PD_SHOW_REAL},
    {"BATCH", "live_mean_batch", PD_SHOW_REAL},
    {"QUEUE P50", "queue_p50_us", PD_SHOW_MICROSECONDS},
    {"P99", "queue_p99_us", PD_SHOW_MICROSECONDS},
    {"COMPUTE P50", "compute_p50_us", PD_SHOW_MICROSECONDS},
    {"P99", "compute_p99_us", PD_SHOW_MICROSECONDS},
    {0},
};

static void print_status(json_object *report)
{
    pd_print_fields(report, daemon_fields);
    putchar('\n');
    pd_print_table(report, "workers", worker_columns);
    putchar('\n');
    pd_print_table(report, "models", total_columns);
    putchar('\n');
    pd_print_table(report, "models", live_columns);
}

/* ---- Baselines ---- */

static bool copy_times(pd_times *times, pd_arena *arena, pd_error *err)
{
    times->buckets = pd_arena_copy(arena, times->buckets, times->count * sizeof *times->buckets, err);
    return times->buckets != NULL;
}

static bool keep(baseline *start, const pd_status *status, uint64_t now_ns, pd_error *err)
{
    pd_arena *arena = &start->arena;

    pd_arena_free(arena);

    pd_model_status *models = pd_arena_copy(arena, status->models, status->model_count * sizeof *models, err);
    start->taken_ns = now_ns;
    start->status = *status;
    start->status.models = models;
    start->status.workers = pd_arena_copy(arena, status->workers, status->worker_count * sizeof *status->workers, err);

    bool ok = models && start->status.workers;
    for (size_t i = 0; ok && i < status->model_count; i++) {
        models[i].name = pd_arena_printf(arena, err, "%s", models[i].name);
        ok = models[i].name && copy_times(&models[i].queue_times, arena, err) &&
             copy_times(&models[i].compute_times, arena, err);
    }
    return ok;
}

/* Whether the daemon of `status` was already running, as a client reconnects by itself. */
static bool continues(const baseline *start, const pd_status *status)
{
    return start->status.pid == status->pid && start->status.uptime_ms <= status->uptime_ms &&
           start->status.worker_count == status->worker_count;
}

static int compare_name(const void *name, const void *model)
{
    return strcmp(name, ((const pd_model_status *)model)->name);
}

/* NULL for a model that came, or came back, during the interval. */
static const pd_model_status *find_model(const baseline *start, const pd_model_status *now)
{
    static const pd_model_status nothing;

    if (!start->taken_ns)
        return &nothing;

    const pd_model_status *then =
        bsearch(now->name, start->status.models, start->status.model_count, sizeof nothing, compare_name);
    return then && then->requests <= now->requests && then->errors <= now->errors && then->rows <= now->rows &&
                   then->batches <= now->batches
               ? then
               : NULL;
}

/* ---- The report ---- */

static uint64_t gain(const pd_bucket *bucket, const pd_times *before)
{
    for (size_t i = 0; i < before->count; i++)
        if (before->buckets[i].high_ns == bucket->high_ns)
            return bucket->count - PD_MIN(before->buckets[i].count, bucket->count);
    return bucket->count;
}

/* Takes a bucket's times to be evenly spread, as Prometheus does. NaN if there were none. */
static double percentile_us(const pd_times *before, const pd_times *after, unsigned percent)
{
    uint64_t total = 0;

    for (size_t i = 0; i < after->count; i++)
        total += gain(&after->buckets[i], before);

    /* Exact where it is whole, since a rank just past one bucket would report the next that has any. */
    double rank = (double)(total * percent) / 100;
    for (const pd_bucket *bucket = after->buckets; rank > 0 && bucket < after->buckets + after->count; bucket++) {
        double count = (double)gain(bucket, before);
        if (rank <= count)
            return ((double)bucket->low_ns + (double)(bucket->high_ns - bucket->low_ns) * rank / count) / 1000;
        rank -= count;
    }
    return NAN;
}

static void describe_totals(json_object *model, const pd_model_status *status)
{
    pd_put_text(model, "name", status->name);
    pd_put_count(model, "version", status->version);
    pd_put_count(model, "requests", status->requests);
    pd_put_count(model, "errors", status->errors);
    pd_put_count(model, "rows", status->rows);
    pd_put_count(model, "batches", status->batches);
    pd_put_real(model, "mean_batch", (double)status->rows / (double)status->batches);
    pd_put_real(model, "compute_us", (double)status->compute_ns / 1000);
    pd_put_count(model, "queued", status->queued);
}

static void describe_change(json_object *model, const pd_model_status *before, const pd_model_status *after,
                            double seconds)
{
    pd_put_real(model, "requests_per_s", (double)(after->requests - before->requests) / seconds);
    pd_put_real(model, "errors_per_s", (double)(after->errors - before->errors) / seconds);
    pd_put_real(model, "rows_per_s", (double)(after->rows - before->rows) / seconds);
    pd_put_real(model, "live_mean_batch",
                (double)(after->rows - before->rows) / (double)(after->batches - before->batches));
    pd_put_real(model, "queue_p50_us", percentile_us(&before->queue_times, &after->queue_times, 50));
    pd_put_real(model, "queue_p99_us", percentile_us(&before->queue_times, &after->queue_times, 99));
    pd_put_real(model, "compute_p50_us", percentile_us(&before->compute_times, &after->compute_times, 50));
    pd_put_real(model, "compute_p99_us", percentile_us(&before->compute_times, &after->compute_times, 99));
}

static void describe_models(json_object *list, const baseline *start, const pd_status *status, double seconds)
{
    for (const pd_model_status *after = status->models; after < status->models + status->model_count; after++) {
        const pd_model_status *before = find_model(start, after);
        json_object *model = pd_append_object(list);

        describe_totals(model, after);
        describe_change(model, before ? before : after, after, before ? seconds : NAN);
    }
}

static void describe_workers(json_object *list, const baseline *start, const pd_status *status, double seconds)
{
    for (size_t i = 0; i < status->worker_count; i++) {
        const pd_worker_status *after = &status->workers[i];
        uint64_t busy_ns = after->busy_ns - (start->taken_ns ? start->status.workers[i].busy_ns : 0);
        json_object *worker = pd_append_object(list);

        pd_put_count(worker, "index", i);
        pd_put_flag(worker, "serves_http", after->serves_http);
        if (after->cpu >= 0)
            pd_put_count(worker, "cpu", (uint64_t)after->cpu);
        else
            pd_put_null(worker, "cpu");
        pd_put_real(worker, "busy_percent", fmin(100 * (double)busy_ns / PD_SECOND / seconds, 100));
        pd_put_count(worker, "connections", after->connections);
        pd_put_count(worker, "arena_bytes", after->arena_bytes);
        pd_put_flag(worker, "arenas_locked", after->arenas_locked);
    }
}

static json_object *describe(const pd_client *client, const baseline *start, const pd_status *status, uint64_t now_ns)
{
    json_object *report = pd_report_new();
    double seconds =
        start->taken_ns ? (double)(now_ns - start->taken_ns) / PD_SECOND : (double)status->uptime_ms / 1000;

    pd_put_text(report, "address", pd_client_address(client));
    pd_put_text(report, "version", status->version);
    pd_put_count(report, "pid", status->pid);
    pd_put_count(report, "uptime_us", status->uptime_ms * 1000);
    pd_put_count(report, "resident_bytes", status->resident_bytes);
    pd_put_count(report, "episodes", status->episodes);
    pd_put_text(report, "kernels", status->kernels);
    pd_put_real(report, "interval_us", seconds * 1e6);
    describe_workers(pd_put_list(report, "workers"), start, status, seconds);
    describe_models(pd_put_list(report, "models"), start, status, seconds);
    return report;
}

/* ---- The command ---- */

static bool take_first(const pd_invocation *call, baseline *start, pd_error *err)
{
    const pd_status *status = pd_get_status(call->client, err);

    return status && keep(start, status, pd_now_ns(), err);
}

static bool report_interval(const pd_invocation *call, baseline *start, pd_error *err)
{
    static const char clear_screen[] = "\033[H\033[2J";
    const settings *s = call->settings;
    const struct timespec interval = pd_timespec(s->interval_ns);

    nanosleep(&interval, NULL);

    const pd_status *status = pd_get_status(call->client, err);
    uint64_t now_ns = pd_now_ns();
    if (!status)
        return false;
    if (s->watches && !call->json)
        fputs(isatty(STDOUT_FILENO) ? clear_screen : "\n", stdout);
    pd_report_finish(describe(call->client, continues(start, status) ? start : &(baseline){0}, status, now_ns),
                     call->json, print_status);
    return keep(start, status, now_ns, err);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const settings *s = call->settings;
    baseline start = {0};
    bool ok = (s->interval_ns == 0 || take_first(call, &start, err)) && report_interval(call, &start, err);

    while (ok && s->watches && fflush(stdout) == 0)
        ok = report_interval(call, &start, err);
    pd_arena_free(&start.arena);
    return ok;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    settings *s = state->input;

    if (key == ARGP_KEY_INIT)
        s->interval_ns = DEFAULT_INTERVAL_NS;
    else if (key == OPTION_INTERVAL)
        s->interval_ns = pd_parse_seconds("--interval", value, state);
    else if (key == OPTION_WATCH)
        s->watches = true;
    else if (key == ARGP_KEY_END && s->watches && s->interval_ns == 0)
        argp_error(state, "--watch needs an --interval above 0");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp options = {
    (const struct argp_option[]){
        {"interval", OPTION_INTERVAL, "SECONDS", 0,
         "The time that rates and percentiles cover (default: 0.5). With 0 they cover the daemon's life, at once"},
        {"watch", OPTION_WATCH, NULL, 0, "Report on one interval after another, until interrupted"},
        {0},
    },
    parse_option,
};

const pd_command pd_status_command = {
    .name = "status",
    .summary = "Show the daemon's load, rates and percentiles",
    .help = "Show the daemon's workers and memory, and each model's totals, live rates and percentiles.",
    .uses_daemon = true,
    .suits_full_daemon = true,
    .has_json = true,
    .options = &options,
    .settings_size = sizeof(settings),
    .run = run,
};
