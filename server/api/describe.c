#include "api/describe.h"

#include <unistd.h>

#include "api/reply.h"
#include "common/arena.h"
#include "common/clock.h"
#include "serve/memory.h"
#include "serve/state.h"

/* ---- Models ---- */

static Pd__Wire__Tensor **describe_ports(const pd_port ports[], size_t count, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Tensor **tensors = pd_messages_make(arena, &pd__wire__tensor__descriptor, count, err);

    for (size_t i = 0; tensors && i < count; i++) {
        pd_tensor_to_wire(ports[i].dtype, &ports[i].shape, tensors[i]);
        tensors[i]->name = (char *)ports[i].name;
        tensors[i]->any_rank = ports[i].any_rank;
    }
    return tensors;
}

static bool describe_model(const pd_desk *desk, Pd__Wire__ModelInfo *info, pd_arena *arena, pd_error *err)
{
    const pd_model_version *version = desk->version;
    pd_ports *ports = pd_arena_alloc(arena, 1, sizeof *ports, err);

    if (!ports || !pd_ports_pair(ports, pd_network_signature(version->variants->network), version->state,
                                 version->state_count, err))
        return false;

    const pd_signature *signature = &ports->visible;
    info->name = desk->ledger->name;
    info->n_inputs = signature->input_count;
    info->inputs = describe_ports(signature->inputs, signature->input_count, arena, err);
    info->n_outputs = signature->output_count;
    info->outputs = describe_ports(signature->outputs, signature->output_count, arena, err);
    info->version = version->number;
    info->fingerprint = version->fingerprint;
    info->origin = version->provenance.origin;
    info->created_us = version->provenance.created_us;
    info->published_over = version->provenance.published_over;
    info->graph = version->graph;
    info->head = version->agent->head ? version->agent->head->kind : PD__WIRE__HEAD__KIND__NONE;
    info->is_stateful = version->state_count > 0;
    info->size = version->size;
    return info->inputs && info->outputs;
}

bool pd_api_list_models(const pd_request *request, const char *name, pd_error *err)
{
    pd_desks *desks = &request->session->api->runner->desks;
    const pd_desk *desk = *name ? pd_desks_find(desks, name, err) : desks->by_name;
    Pd__Wire__ModelList list = PD__WIRE__MODEL_LIST__INIT;
    pd_arena arena = {0};

    if (*name && !desk)
        return false;
    list.n_models = *name ? 1 : desks->count;
    list.models = pd_messages_make(&arena, &pd__wire__model_info__descriptor, list.n_models, err);

    bool ok = list.models != NULL;
    for (size_t i = 0; ok && desk && i < list.n_models; i++, desk = desk->next)
        ok = describe_model(desk, list.models[i], &arena, err);
    ok = ok && pd_reply_send(request, &(Pd__Wire__Reply)PD_REPLY_OF(MODELS, models, &list), err);
    pd_arena_free(&arena);
    return ok;
}

/* ---- Status ---- */

static bool describe_workers(const pd_api *api, Pd__Wire__Status *status, pd_arena *arena, pd_error *err)
{
    const pd_daemon_facts *daemon = api->daemon;

    status->n_workers = api->runner->crew->count;
    status->workers = pd_messages_make(arena, &pd__wire__worker_status__descriptor, status->n_workers, err);
    for (size_t i = 0; status->workers && i < status->n_workers; i++) {
        status->workers[i]->cpu = daemon->workers[i].cpu;
        status->workers[i]->arenas_locked = daemon->workers[i].arenas_locked;
        status->workers[i]->arena_bytes = daemon->workers[i].arena_bytes;
        status->workers[i]->busy_ns = pd_counter_read(&api->runner->crew->runners[i]->tally.busy_ns);
        status->workers[i]->connections = pd_counter_read(&daemon->workers[i].connections);
        status->workers[i]->serves_http = i >= daemon->worker_count;
    }
    return status->workers != NULL;
}

static Pd__Wire__Bucket **describe_times(const pd_spread *spread, size_t *count, pd_arena *arena, pd_error *err)
{
    for (size_t i = 0; i < PD_SPREAD_BUCKETS; i++)
        *count += spread->buckets[i] > 0;

    Pd__Wire__Bucket **buckets = pd_messages_make(arena, &pd__wire__bucket__descriptor, *count, err);
    for (size_t i = 0, used = 0; buckets && used < *count; i++) {
        if (spread->buckets[i] == 0)
            continue;
        buckets[used]->low_ns = i > 0 ? pd_spread_bound(i - 1) * PD_TICK_NS : 0;
        buckets[used]->high_ns = pd_spread_bound(i) * PD_TICK_NS;
        buckets[used++]->count = spread->buckets[i];
    }
    return buckets;
}

static bool describe_counts(const pd_desk *desk, Pd__Wire__ModelStatus *model, pd_arena *arena, pd_error *err)
{
    pd_tally total;

    pd_ledger_total(desk->ledger, &total);
    model->name = desk->ledger->name;
    model->version = desk->version->number;
    model->requests = pd_tally_requests(&total);
    model->errors = model->requests - total.successes;
    model->rows = total.rows;
    model->batches = pd_counters_sum(total.batch_rows.buckets, PD_SPREAD_BUCKETS);
    model->compute_ns = total.compute_ns.sum;
    model->queued = total.queued;
    model->queue_times = describe_times(&total.queue_ns, &model->n_queue_times, arena, err);
    model->compute_times = describe_times(&total.compute_ns, &model->n_compute_times, arena, err);
    return model->queue_times && model->compute_times;
}

static bool describe_models(const pd_desks *desks, Pd__Wire__Status *status, pd_arena *arena, pd_error *err)
{
    status->models = pd_messages_make(arena, &pd__wire__model_status__descriptor, desks->count, err);

    bool ok = status->models != NULL;
    for (const pd_desk *desk = desks->by_name; ok && desk; desk = desk->next)
        ok = describe_counts(desk, status->models[status->n_models++], arena, err);
    return ok;
}

bool pd_api_get_status(const pd_request *request, pd_error *err)
{
    const pd_api *api = request->session->api;
    Pd__Wire__Status status = PD__WIRE__STATUS__INIT;
    pd_arena arena = {0};

    status.version = PD_VERSION;
    status.pid = (uint32_t)getpid();
    status.uptime_ms = (pd_now_ns() - api->daemon->started_ns) / PD_MILLISECOND;
    status.kernels = (char *)api->daemon->kernels;
    status.resident_bytes = pd_memory_resident();
    status.episodes = atomic_load(&api->episodes->count);

    bool ok = describe_workers(api, &status, &arena, err) &&
              describe_models(&api->runner->desks, &status, &arena, err) &&
              pd_reply_send(request, &(Pd__Wire__Reply)PD_REPLY_OF(STATUS, status, &status), err);
    pd_arena_free(&arena);
    return ok;
}
