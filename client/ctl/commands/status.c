#include "client/ctl/command.h"
#include "client/ctl/table.h"

static const pd_column daemon_fields[] = {
    {"Address", "address", PD_SHOW_TEXT},        {"Version", "version", PD_SHOW_TEXT},
    {"Process", "pid", PD_SHOW_COUNT},           {"Uptime", "uptime_us", PD_SHOW_MICROSECONDS},
    {"Memory", "resident_bytes", PD_SHOW_BYTES}, {"Episodes", "episodes", PD_SHOW_COUNT},
    {"Kernels", "kernels", PD_SHOW_TEXT},        {0},
};

static const pd_column worker_columns[] = {
    {"WORKER", "index", PD_SHOW_COUNT},
    {"CPU", "cpu", PD_SHOW_COUNT},
    {"CONNECTIONS", "connections", PD_SHOW_COUNT},
    {"ARENAS", "arena_bytes", PD_SHOW_BYTES},
    {"LOCKED", "arenas_locked", PD_SHOW_FLAG},
    {0},
};

static const pd_column model_columns[] = {
    {"MODEL", "name", PD_SHOW_TEXT},
    {"VERSION", "version", PD_SHOW_COUNT},
    {"REQUESTS", "requests", PD_SHOW_COUNT},
    {"ERRORS", "errors", PD_SHOW_COUNT},
    {"ROWS", "rows", PD_SHOW_COUNT},
    {"MEAN BATCH", "mean_batch", PD_SHOW_REAL},
    {"COMPUTE", "compute_us", PD_SHOW_MICROSECONDS},
    {0},
};

static void print_status(json_object *report)
{
    pd_print_fields(report, daemon_fields);
    putchar('\n');
    pd_print_table(report, "workers", worker_columns);
    putchar('\n');
    pd_print_table(report, "models", model_columns);
}

static void describe_worker(json_object *worker, size_t index, const pd_worker_status *status)
{
    pd_put_count(worker, "index", index);
    if (status->cpu >= 0)
        pd_put_count(worker, "cpu", (uint64_t)status->cpu);
    else
        pd_put_null(worker, "cpu");
    pd_put_count(worker, "connections", status->connections);
    pd_put_count(worker, "arena_bytes", status->arena_bytes);
    pd_put_flag(worker, "arenas_locked", status->arenas_locked);
}

static void describe_model(json_object *model, const pd_model_status *status)
{
    pd_put_text(model, "name", status->name);
    pd_put_count(model, "version", status->version);
    pd_put_count(model, "requests", status->requests);
    pd_put_count(model, "errors", status->errors);
    pd_put_count(model, "rows", status->rows);
    pd_put_count(model, "batches", status->batches);
    pd_put_real(model, "mean_batch", (double)status->rows / (double)status->batches);
    pd_put_real(model, "compute_us", (double)status->compute_ns / 1000);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const pd_status *status = pd_get_status(call->client, err);

    if (!status)
        return false;

    json_object *report = pd_report_new();
    pd_put_text(report, "address", pd_client_address(call->client));
    pd_put_text(report, "version", status->version);
    pd_put_count(report, "pid", status->pid);
    pd_put_count(report, "uptime_us", status->uptime_ms * 1000);
    pd_put_count(report, "resident_bytes", status->resident_bytes);
    pd_put_count(report, "episodes", status->episodes);
    pd_put_text(report, "kernels", status->kernels);

    json_object *workers = pd_put_list(report, "workers"), *models = pd_put_list(report, "models");
    for (size_t i = 0; i < status->worker_count; i++)
        describe_worker(pd_append_object(workers), i, &status->workers[i]);
    for (size_t i = 0; i < status->model_count; i++)
        describe_model(pd_append_object(models), &status->models[i]);
    pd_report_finish(report, call->json, print_status);
    return true;
}

const pd_command pd_status_command = {
    .name = "status",
    .summary = "Show the daemon's workers, memory and totals",
    .help = "Show the daemon's workers and memory, and each model's totals since the daemon started.",
    .uses_daemon = true,
    .has_json = true,
    .run = run,
};
