#include "daemon/update.h"

#include <stdlib.h>

#include "agent/weights.h"
#include "common/unpack.h"
#include "daemon/probe.h"
#include "import/read.h"

enum { UPDATE_FILE = 1 };

/* Besides twice its size, for the messages around its values. */
#define UPDATE_SPARE (64 * PD_MIB)

bool pd_agent_pack(const Pd__Wire__Agent *agent, pd_bytes *packed, pd_error *err)
{
    size_t size = agent ? pd__wire__agent__get_packed_size(agent) : 0;

    *packed = (pd_bytes){malloc(size + 1), size};
    if (packed->data && agent)
        pd__wire__agent__pack(agent, packed->data);
    return packed->data || pd_fail_memory(err);
}

static bool make_model(const Pd__Wire__Update *update, const pd_model_version *present, const pd_model_limits *limits,
                       pd_flat_model *flat, pd_error *err)
{
    if (update->file.len > 0 && update->n_weights > 0)
        return pd_fail(err, PD_BAD_MODEL, "the update has both a file and weights; send one or the other");
    if (update->graph && (!present || update->graph != present->graph))
        return pd_fail(err, PD_BAD_MODEL,
                       "the update is for another graph than the one served; publish the whole model");
    if (update->file.len > 0)
        return pd_read_model_bytes((pd_bytes){update->file.data, update->file.len}, limits, flat, err);
    if (!present)
        return pd_fail(err, PD_UNKNOWN_MODEL, "there is no such model yet, so the update needs a whole file");
    if (update->n_weights == 0 && !update->agent)
        return pd_fail(err, PD_BAD_MODEL, "the update is empty");
    return pd_weights_replace(pd_network_model(present->network), update->weights, update->n_weights, flat, err);
}

static pd_model_version *make_version(const Pd__Wire__Update *update, const pd_version_source *basis,
                                      const pd_model_limits *limits, pd_error *err)
{
    pd_version_source source = *basis;
    pd_model_version *version = NULL;
    pd_flat_model flat = {0};
    pd_bytes agent = {0};

    if (make_model(update, basis->predecessor, limits, &flat, err) && pd_agent_pack(update->agent, &agent, err)) {
        source.agent = update->agent ? agent : basis->agent;
        version = pd_model_version_make(&flat, &source, err);
    }
    pd_arena_free(&flat.arena);
    free(agent.data);
    return version;
}

/* A file that comes first, where every library writes it, is used where it lies. */
static pd_bytes take_file(pd_bytes *packed)
{
    pd_bytes rest = *packed;
    pd_field first;

    if (pd_take_field(&rest, &first) != PD_WIRE_SOUND || first.number != UPDATE_FILE || !first.has_length)
        return (pd_bytes){0};
    *packed = rest;
    return first.payload;
}

static const Pd__Wire__Update *unpack(pd_bytes packed, pd_arena *arena, pd_error *err)
{
    const pd_bytes file = take_file(&packed);

    if (!pd_is_sound_message(&pd__wire__update__descriptor, packed)) {
        pd_fail(err, PD_PROTOCOL, "Frame.data is not an Update message of predictd.proto");
        return NULL;
    }
    arena->limit = 2 * packed.size + UPDATE_SPARE;

    Pd__Wire__Update *update = pd_unpack(&pd__wire__update__descriptor, packed, arena, err);
    if (!update)
        pd_error_prefix(err, "the update");
    else if (update->file.len == 0)
        update->file = (ProtobufCBinaryData){file.size, file.data};
    return update;
}

pd_model_version *pd_update_apply(pd_span packed_update, const pd_version_source *basis, const pd_model_limits *limits,
                                  pd_error *err)
{
    pd_arena arena = {0};
    const Pd__Wire__Update *update = unpack((pd_bytes){(uint8_t *)packed_update.data, packed_update.size}, &arena, err);
    pd_model_version *version = update ? make_version(update, basis, limits, err) : NULL;

    if (version && update->n_probe_inputs + update->n_probe_outputs > 0 && !pd_probe(version->network, update, err)) {
        pd_model_version_release(version);
        version = NULL;
    }
    pd_arena_free(&arena);
    return version;
}
