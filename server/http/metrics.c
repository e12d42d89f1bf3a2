#include "http/metrics.h"

#include <stdio.h>

#include "common/clock.h"
#include "http/exposition.h"
#include "serve/memory.h"

/* Every series is there from the start, as a rate misses the step from nothing to 1. */
enum { OF_MODEL = 1, OF_REPLY = 2, OF_CONNECTION = 4 };

static const struct {
    const char *name;
    unsigned expected;
} causes[PD_CAUSES] = {
    [PD_OK] = {"none"},
    [PD_BAD_INPUT] = {"bad_input", OF_MODEL | OF_REPLY},
    [PD_UNKNOWN_MODEL] = {"unknown_model", OF_REPLY},
    [PD_BAD_MODEL] = {"bad_model", OF_MODEL | OF_REPLY},
    [PD_OVERLOADED] = {"overloaded", OF_MODEL | OF_REPLY | OF_CONNECTION},
    [PD_TIMED_OUT] = {"timed_out", OF_MODEL | OF_REPLY | OF_CONNECTION},
    [PD_UNAVAILABLE] = {"unavailable", OF_MODEL | OF_REPLY | OF_CONNECTION},
    [PD_DENIED] = {"denied", OF_REPLY | OF_CONNECTION},
    [PD_PROTOCOL] = {"protocol", OF_REPLY | OF_CONNECTION},
    [PD_SYSTEM] = {"system", OF_MODEL | OF_REPLY | OF_CONNECTION},
    [PD_BAD_SETTING] = {"bad_setting", OF_MODEL | OF_REPLY},
    [PD_INTERRUPTED] = {"interrupted"},
    [PD_BAD_EPISODE] = {"bad_episode", OF_MODEL | OF_REPLY},
};

/* `label` may be {0}. */
static void expose_causes(pd_exposition *page, pd_label label, const pd_counter counts[PD_CAUSES], unsigned kind)
{
    for (size_t cause = 0; cause < PD_CAUSES; cause++)
        if (causes[cause].expected & kind || counts[cause] > 0)
            pd_expose_count(page, PD_LABELS({"cause", causes[cause].name}, label), counts[cause]);
}

/* ---- Models ---- */

/* Taken once, so that a model's families agree with each other. */
typedef struct {
    pd_tally total;
    pd_label label;
    const pd_model_version *version;
    const pd_ladder *times, *sizes;
} snapshot;

static void requests(pd_exposition *page, const snapshot *model)
{
    pd_expose_count(page, PD_LABELS(model->label), pd_tally_requests(&model->total));
}

static void errors(pd_exposition *page, const snapshot *model)
{
    expose_causes(page, model->label, model->total.failures, OF_MODEL);
}

static void rows(pd_exposition *page, const snapshot *model)
{
    pd_expose_count(page, PD_LABELS(model->label), model->total.rows);
}

static void queued(pd_exposition *page, const snapshot *model)
{
    pd_expose_count(page, PD_LABELS(model->label), model->total.queued);
}

static void queue_times(pd_exposition *page, const snapshot *model)
{
    pd_expose_spread(page, model->label, &model->total.queue_ns, model->times);
}

static void compute_times(pd_exposition *page, const snapshot *model)
{
    pd_expose_spread(page, model->label, &model->total.compute_ns, model->times);
}

static void batch_sizes(pd_exposition *page, const snapshot *model)
{
    pd_expose_spread(page, model->label, &model->total.batch_rows, model->sizes);
}

static void version(pd_exposition *page, const snapshot *model)
{
    pd_expose_count(page, PD_LABELS(model->label), model->version->number);
}

static void creation(pd_exposition *page, const snapshot *model)
{
    pd_expose_seconds(page, PD_LABELS(model->label), model->version->provenance.created_us * PD_MICROSECOND);
}

static void weights(pd_exposition *page, const snapshot *model)
{
    pd_expose_count(page, PD_LABELS(model->label), model->version->size);
}

static const struct {
    const char *name, *type, *help;
    void (*expose)(pd_exposition *page, const snapshot *model);
} model_families[] = {
    {"predictd_requests_total", "counter", "Predictions answered, the failed ones included.", requests},
    {"predictd_request_errors_total", "counter", "Predictions that failed.", errors},
    {"predictd_rows_total", "counter", "Rows in the predictions that succeeded.", rows},
    {"predictd_queued_requests", "gauge", "Predictions accepted and not yet answered.", queued},
    {"predictd_queue_seconds", "histogram", "From reading a request to the start of its run.", queue_times},
    {"predictd_compute_seconds", "histogram", "The time of a run of the model.", compute_times},
    {"predictd_batch_rows", "histogram", "The rows in a run of the model.", batch_sizes},
    {"predictd_model_version", "gauge", "The version being served.", version},
    {"predictd_model_created_timestamp_seconds", "gauge", "When that version was written or published.", creation},
    {"predictd_model_weights_bytes", "gauge", "The memory that its weights take.", weights},
};

static bool expose_models(pd_exposition *page, const pd_desks *desks, pd_error *err)
{
    const pd_ladder times = pd_ladder_between(2, 1 << 26, true); /* 250 ns to 8 s */
    const pd_ladder sizes = pd_ladder_between(1, 4096, false);
    pd_arena arena = {0};
    snapshot *models = pd_arena_alloc(&arena, desks->count + 1, sizeof *models, err);
    size_t count = 0;

    if (!models)
        return false;
    for (const pd_desk *desk = desks->by_name; desk; desk = desk->next, count++) {
        pd_ledger_total(desk->ledger, &models[count].total);
        models[count].label = (pd_label){"model", desk->ledger->name};
        models[count].version = desk->version;
        models[count].times = &times;
        models[count].sizes = &sizes;
    }
    for (size_t i = 0; i < PD_COUNT(model_families); i++) {
        pd_expose_family(page, model_families[i].name, model_families[i].type, model_families[i].help);
        for (const snapshot *model = models; model < models + count; model++)
            model_families[i].expose(page, model);
    }
    pd_arena_free(&arena);
    return true;
}

/* ---- Workers ---- */

static void expose_refusals(pd_exposition *page, const pd_api *api)
{
    const pd_crew *crew = api->runner->crew;
    pd_worker_tally total = {.dismissals[PD_OVERLOADED] = pd_counter_read(&api->daemon->turned_away)};

    for (size_t i = 0; i < crew->count; i++) {
        pd_counters_add(total.errors, crew->runners[i]->tally.errors, PD_CAUSES);
        pd_counters_add(total.dismissals, crew->runners[i]->tally.dismissals, PD_CAUSES);
    }
    pd_expose_family(page, "predictd_errors_total", "counter",
                     "Error replies to any request, with a model or without.");
    expose_causes(page, (pd_label){0}, total.errors, OF_REPLY);
    pd_expose_family(page, "predictd_connections_dropped_total", "counter",
                     "Connections that the daemon refused or ended.");
    expose_causes(page, (pd_label){0}, total.dismissals, OF_CONNECTION);
}

typedef struct {
    char text[24];
} worker_name;

static worker_name name_worker(const pd_daemon_facts *daemon, size_t index)
{
    worker_name name = {"http"};

    if (index < daemon->worker_count)
        snprintf(name.text, sizeof name.text, "%zu", index);
    return name;
}

static void expose_workers(pd_exposition *page, const pd_api *api)
{
    const pd_crew *crew = api->runner->crew;

    pd_expose_family(page, "predictd_worker_busy_seconds_total", "counter",
                     "Time spent reading, computing and replying.");
    for (size_t i = 0; i < crew->count; i++)
        pd_expose_seconds(page, PD_LABELS({"worker", name_worker(api->daemon, i).text}),
                          pd_counter_read(&crew->runners[i]->tally.busy_ns));
    pd_expose_family(page, "predictd_connections", "gauge", "Open connections.");
    for (size_t i = 0; i < crew->count; i++)
        pd_expose_count(page, PD_LABELS({"worker", name_worker(api->daemon, i).text}),
                        pd_counter_read(&api->daemon->workers[i].connections));
}

/* ---- The daemon ---- */

static void expose_gauge(pd_exposition *page, const char *name, const char *help, uint64_t value)
{
    pd_expose_family(page, name, "gauge", help);
    pd_expose_count(page, PD_NO_LABELS, value);
}

static void expose_outcomes(pd_exposition *page, const char *name, const char *help, const pd_outcomes *outcomes)
{
    pd_expose_family(page, name, "counter", help);
    pd_expose_count(page, PD_LABELS({"result", "ok"}), pd_counter_read(&outcomes->successes));
    pd_expose_count(page, PD_LABELS({"result", "failed"}), pd_counter_read(&outcomes->failures));
}

static void expose_daemon(pd_exposition *page, const pd_api *api)
{
    const pd_daemon_facts *daemon = api->daemon;

    pd_expose_family(page, "predictd_build_info", "gauge", "Always 1.");
    pd_expose_count(page, PD_LABELS({"version", PD_VERSION}, {"kernels", daemon->kernels}), 1);
    pd_expose_family(page, "predictd_uptime_seconds", "gauge", "The time since the daemon started.");
    pd_expose_seconds(page, PD_NO_LABELS, pd_now_ns() - daemon->started_ns);
    expose_gauge(page, "predictd_max_connections", "The setting max_connections.", daemon->max_connections);
    expose_gauge(page, "predictd_episodes", "Open episodes.", api->episodes->count);
    expose_gauge(page, "predictd_max_episodes", "The setting max_episodes.", api->episodes->max_count);
    expose_gauge(page, "predictd_episode_bytes", "The memory that episodes take.", api->episodes->bytes);
    expose_gauge(page, "predictd_max_episode_bytes", "The setting max_episode_mb.", api->episodes->max_bytes);
    expose_outcomes(page, "predictd_publishes_total", "Publishes and unloads that were permitted.", daemon->publishes);
    expose_outcomes(page, "predictd_reloads_total", "Reloads of the settings and models.", daemon->reloads);
    expose_gauge(page, "predictd_last_reload_failed", "1 while the files hold changes that were refused.",
                 pd_counter_read(&daemon->reloads->last_failed));
}

static void expose_process(pd_exposition *page)
{
    struct timespec cpu;

    expose_gauge(page, "process_resident_memory_bytes", "Resident memory size in bytes.", pd_memory_resident());
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    pd_expose_family(page, "process_cpu_seconds_total", "counter", "Total user and system CPU time spent in seconds.");
    pd_expose_seconds(page, PD_NO_LABELS, (uint64_t)cpu.tv_sec * PD_SECOND + (uint64_t)cpu.tv_nsec);
}

bool pd_metrics_render(const pd_api *api, pd_http_buffer *text, pd_error *err)
{
    pd_exposition page = {text};

    expose_daemon(&page, api);
    expose_process(&page);
    expose_workers(&page, api);
    expose_refusals(&page, api);
    return expose_models(&page, &api->runner->desks, err) && (!text->has_failed || pd_fail_memory(err));
}
