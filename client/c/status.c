/* The daemon's status. */
#include "client/c/client.h"

static const pd_worker_status *read_workers(const Pd__Wire__Status *wire, pd_arena *arena, pd_error *err)
{
    pd_worker_status *workers = pd_arena_alloc(arena, wire->n_workers, sizeof *workers, err);

    for (size_t i = 0; workers && i < wire->n_workers; i++) {
        const Pd__Wire__WorkerStatus *worker = wire->workers[i];
        workers[i] = (pd_worker_status){worker->cpu,         worker->arenas_locked, worker->arena_bytes,
                                        worker->connections, worker->busy_ns,       worker->serves_http};
    }
    return workers;
}

static pd_times read_times(Pd__Wire__Bucket *const wire[], size_t count, pd_arena *arena, pd_error *err)
{
    pd_bucket *buckets = pd_arena_alloc(arena, count, sizeof *buckets, err);

    for (size_t i = 0; buckets && i < count; i++)
        buckets[i] = (pd_bucket){wire[i]->low_ns, wire[i]->high_ns, wire[i]->count};
    return (pd_times){count, buckets};
}

static const pd_model_status *read_models(const Pd__Wire__Status *wire, pd_arena *arena, pd_error *err)
{
    pd_model_status *models = pd_arena_alloc(arena, wire->n_models, sizeof *models, err);

    for (size_t i = 0; models && i < wire->n_models; i++) {
        const Pd__Wire__ModelStatus *model = wire->models[i];
        models[i] = (pd_model_status){
            .name = pd_arena_printf(arena, err, "%s", model->name),
            .version = model->version,
            .requests = model->requests,
            .errors = model->errors,
            .rows = model->rows,
            .batches = model->batches,
            .compute_ns = model->compute_ns,
            .queued = model->queued,
            .queue_times = read_times(model->queue_times, model->n_queue_times, arena, err),
            .compute_times = read_times(model->compute_times, model->n_compute_times, arena, err),
        };
        if (!models[i].name || !models[i].queue_times.buckets || !models[i].compute_times.buckets)
            return NULL;
    }
    return models;
}

static const pd_status *read_status(const Pd__Wire__Status *wire, pd_arena *arena, pd_error *err)
{
    const pd_status status = {
        .version = pd_arena_printf(arena, err, "%s", wire->version),
        .kernels = pd_arena_printf(arena, err, "%s", wire->kernels),
        .pid = wire->pid,
        .uptime_ms = wire->uptime_ms,
        .resident_bytes = wire->resident_bytes,
        .episodes = wire->episodes,
        .worker_count = wire->n_workers,
        .model_count = wire->n_models,
        .workers = read_workers(wire, arena, err),
        .models = read_models(wire, arena, err),
    };

    if (!status.version || !status.kernels || !status.workers || !status.models)
        return NULL;
    return pd_arena_copy(arena, &status, sizeof status, err);
}

const pd_status *pd_get_status(pd_client *client, pd_error *err)
{
    Pd__Wire__GetStatus get_status = PD__WIRE__GET_STATUS__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(GET_STATUS, get_status, &get_status);

    pd_arena_free(&client->scratch);

    Pd__Wire__Reply *reply = pd_client_ask(client, &request, PD__WIRE__REPLY__KIND_STATUS, &(pd_patience){0}, err);
    const pd_status *status = reply ? read_status(reply->status, &client->scratch, err) : NULL;
    pd_reply_free(reply);
    return status;
}
