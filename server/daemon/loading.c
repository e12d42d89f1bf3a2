#include "daemon/loading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <utlist.h>

#include "agent/weights.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/tensor.h"
#include "daemon/janitor.h"
#include "daemon/update.h"
#include "import/read.h"

enum { LOADS_AT_ONCE = 3 }; /* of the pool's four threads, one stays free to compile plans */

typedef struct pd_loading pd_loading;

typedef struct {
    uv_work_t work;
    pd_loading *loading;
    const pd_model_settings *model;
    const pd_registered *known; /* NULL for a new model; nothing changes the registry meanwhile */
    pd_listing listing;
    pd_model_version *version; /* NULL if nothing has changed */
    bool ok;
    pd_error failure;
} pd_load;

struct pd_loading {
    const pd_settings *settings;
    pd_registry *registry;
    pd_loaded_fn *done;
    void *context;
    uv_loop_t *loop;
    size_t count, started, unfinished;
    pd_load loads[];
};

static pd_provenance provenance_of(const char *file)
{
    struct stat status = {0};

    stat(file, &status); /* the import program reports a file that cannot be read */
    return (pd_provenance){
        .origin = pd_hash(file, strlen(file), 0),
        .created_us = (uint64_t)status.st_mtim.tv_sec * 1000000 + (uint64_t)status.st_mtim.tv_nsec / 1000,
    };
}

pd_engine_options pd_engine_options_of(const pd_settings *settings, const pd_model_settings *model)
{
    return pd_engine_limited((pd_engine_options){(pd_math)model->math, (pd_isa)settings->isa, model->assume_rows},
                             &settings->model_limits);
}

pd_batching pd_batching_of(const pd_model_settings *model)
{
    return (pd_batching){(pd_batch_policy)model->policy, model->window_us * PD_MICROSECOND, model->max_batch,
                         model->max_queue};
}

/* While the file is the same, what has been published over it stays: its weights, and its agent unless that is set
 * anew. */
static pd_model_version *remake_present(const pd_load *load, pd_version_source source, pd_error *err)
{
    const pd_model_version *present = load->known->version;
    pd_flat_model copy = {0};

    source.provenance = present->provenance;
    if (load->listing.agent == load->known->listing.agent)
        source.agent = present->packed_agent;
    if (pd_weights_replace(pd_network_model(present->network), NULL, 0, &copy, err))
        return pd_model_version_make(&copy, &source, err);
    pd_arena_free(&copy.arena);
    return NULL;
}

static bool make_version(pd_load *load, pd_flat_model *flat, const pd_version_source *source)
{
    const uint64_t options[] = {
        load->model->math,          load->model->assume_rows,   source->options.memory_limit,
        source->options.loop_limit, source->options.node_limit, source->options.folding_limit_ms,
        source->max_heads};

    load->listing = (pd_listing){
        .file = pd_flat_hash(flat->onnx),
        .options = pd_hash(options, sizeof options, 0),
        .agent = pd_hash(source->agent.data, source->agent.size, 0),
    };
    if (!load->known || load->listing.file != load->known->listing.file)
        load->version = pd_model_version_make(flat, source, &load->failure);
    else if (source->predecessor && memcmp(&load->listing, &load->known->listing, sizeof load->listing) != 0)
        load->version = remake_present(load, *source, &load->failure);
    else
        return true;
    return load->version != NULL;
}

static void load_one(uv_work_t *work)
{
    pd_load *load = PD_CONTAINER(work, pd_load, work);
    const pd_model_limits *limits = &load->loading->settings->model_limits;
    pd_version_source source = {
        .options = pd_engine_options_of(load->loading->settings, load->model),
        .max_heads = load->loading->settings->max_heads,
        .provenance = provenance_of(load->model->file),
        .predecessor = load->known ? load->known->version : NULL,
    };
    pd_flat_model flat = {0};

    load->ok = pd_read_model_file(load->model->file, limits, &flat, &load->failure) &&
               pd_agent_pack(load->model->agent, &source.agent, &load->failure) && make_version(load, &flat, &source);
    pd_arena_free(&flat.arena);
    free(source.agent.data);
}

static void describe_ports(const pd_port ports[], size_t count, pd_error *text)
{
    for (size_t i = 0; i < count; i++)
        pd_error_append(text, "%s %s %s", i ? "," : "", pd_dtype_name(ports[i].dtype),
                        ports[i].any_rank ? "[...]" : pd_shape_format(&ports[i].shape).text);
}

static void log_loaded(const pd_load *load)
{
    const pd_signature *signature = pd_network_signature(load->version->variants->network);
    pd_error ports = {.message = ""};

    describe_ports(signature->inputs, signature->input_count, &ports);
    pd_error_append(&ports, " ->");
    describe_ports(signature->outputs, signature->output_count, &ports);
    pd_log(PD_LOG_INFO, "loaded \"%s\", version %" PRIu64 ":%s", load->model->name, load->version->number,
           ports.message);
}

static bool install(pd_registry *registry, const pd_load *load, pd_error *err)
{
    const pd_batching batching = pd_batching_of(load->model);
    pd_model_version *version = load->version ? load->version : load->known->version; /* none if it stays unloaded */

    if (version && !pd_registry_install(registry, load->model->name, version, &batching, err))
        return false;
    pd_registry_find(registry, load->model->name)->listing = load->listing;
    if (load->version)
        log_loaded(load);
    return true;
}

static bool is_dropped(const pd_loading *loading, const pd_registered *model)
{
    for (size_t i = 0; i < loading->count; i++)
        if (loading->loads[i].known == model)
            return false;
    return model->listing.file != 0;
}

/* So that no model changes unless all can. */
static bool reserve_all(const pd_loading *loading, pd_error *err)
{
    pd_registry *registry = loading->registry;

    for (const pd_registered *model = registry->by_name; model; model = model->hh.next)
        if (is_dropped(loading, model) && !pd_registry_reserve(registry, model->name, err))
            return false;
    for (size_t i = 0; i < loading->count; i++)
        if (!pd_registry_reserve(registry, loading->loads[i].model->name, err))
            return false;
    return true;
}

static bool install_all(const pd_loading *loading, pd_error *err)
{
    pd_registry *registry = loading->registry;
    pd_registered *model, *next;

    HASH_ITER (hh, registry->by_name, model, next) {
        if (!is_dropped(loading, model))
            continue;
        model->listing = (pd_listing){0};
        pd_log(PD_LOG_INFO, "unloading \"%s\", which the settings no longer name", model->ledger->name);
        if (!pd_registry_remove(registry, model, err))
            return false;
    }
    for (size_t i = 0; i < loading->count; i++)
        if (!install(registry, &loading->loads[i], err))
            return false;
    return true;
}

/* Gives the first, or NULL. */
static const pd_error *log_failures(pd_loading *loading)
{
    const pd_error *first = NULL;

    for (pd_load *load = loading->loads; load < loading->loads + loading->count; load++) {
        if (load->ok)
            continue;
        pd_log(PD_LOG_ERROR, "cannot load \"%s\" from %s: %s", load->model->name, load->model->file,
               load->failure.message);
        pd_error_prefix(&load->failure, "cannot load \"%s\"", load->model->name);
        first = first ? first : &load->failure;
    }
    return first;
}

static void conclude(pd_loading *loading)
{
    const pd_error *failure = log_failures(loading);
    pd_error err;

    if (!failure && !(reserve_all(loading, &err) && install_all(loading, &err))) {
        pd_error_prefix(&err, "cannot install the models");
        pd_log(PD_LOG_ERROR, "%s", err.message);
        failure = &err;
    }
    pd_registry_cancel_reservations(loading->registry);
    for (size_t i = 0; i < loading->count; i++)
        pd_model_version_release(loading->loads[i].version);
    loading->done(loading->context, failure);
    free(loading);
    pd_janitor_tidy(); /* at the start no worker lets a version go, which is what calls the janitor */
}

static void after_loading_one(uv_work_t *work, int status);

static void start_another(pd_loading *loading)
{
    if (loading->started < loading->count)
        uv_queue_work(loading->loop, &loading->loads[loading->started++].work, load_one, after_loading_one);
}

static void after_loading_one(uv_work_t *work, int status)
{
    pd_loading *loading = PD_CONTAINER(work, pd_load, work)->loading;

    start_another(loading);
    if (--loading->unfinished == 0)
        conclude(loading);
}

void pd_load_models(uv_loop_t *loop, const pd_settings *settings, pd_registry *registry, pd_loaded_fn *done,
                    void *context)
{
    const pd_model_settings *model;
    size_t count;

    DL_COUNT(settings->models, model, count);

    pd_loading *loading = malloc(sizeof *loading + count * sizeof *loading->loads);
    if (!loading) {
        static const pd_error failure = {PD_SYSTEM, "cannot load the models: out of memory"};

        pd_log(PD_LOG_ERROR, "%s", failure.message);
        done(context, &failure);
        return;
    }
    *loading = (pd_loading){settings, registry, done, context, loop, .unfinished = count};
    DL_FOREACH (settings->models, model) {
        pd_load *load = &loading->loads[loading->count++];
        *load = (pd_load){.loading = loading, .model = model, .known = pd_registry_find(registry, model->name)};
    }
    for (int i = 0; i < LOADS_AT_ONCE; i++)
        start_another(loading);
    if (count == 0)
        conclude(loading);
}
