#include "engine/network_private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/op_table.h"
#include "kernels/blas.h"

const char *const pd_math_names[] = {"reproducible", "blas", NULL};
const char *const pd_isa_names[] = {"auto", "avx512", "avx2", "portable", NULL};

pd_engine_options pd_engine_limited(pd_engine_options options, const pd_model_limits *limits)
{
    options.memory_limit = limits->max_model_mb * PD_MIB;
    options.loop_limit = limits->max_loop_trips;
    options.node_limit = limits->max_nodes;
    options.folding_limit_ms = limits->max_constants_ms;
    return options;
}

static pd_engine_options with_defaults(pd_engine_options options)
{
    const pd_engine_options usual = pd_engine_limited(options, &pd_default_model_limits);

    options.loop_limit = options.loop_limit ? options.loop_limit : usual.loop_limit;
    options.node_limit = options.node_limit ? options.node_limit : usual.node_limit;
    options.folding_limit_ms = options.folding_limit_ms ? options.folding_limit_ms : usual.folding_limit_ms;
    return options;
}

bool pd_engine_start(pd_error *err)
{
    return pd_op_table_build(err) && pd_blas_start(err);
}

static const pd_kernels *choose_kernels(pd_isa isa)
{
    return pd_kernels_pick(isa == PD_ISA_PORTABLE ? PD_LANES_PORTABLE
                           : isa == PD_ISA_AVX2   ? PD_LANES_AVX2
                                                  : PD_LANES_AVX512);
}

const char *pd_engine_describe(pd_isa isa)
{
    static char text[80];

    snprintf(text, sizeof text, "%s kernels, OpenBLAS %s", choose_kernels(isa)->name, pd_blas_core());
    return text;
}

/* scikit-learn's ZipMap declares a map from class to probability for each row. We give the matrix. */
static bool is_sequence_of_maps(const Onnx__TypeProto *type)
{
    return type && type->value_case == ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE && type->sequence_type->elem_type &&
           type->sequence_type->elem_type->value_case == ONNX__TYPE_PROTO__VALUE_MAP_TYPE;
}

static bool read_port(pd_port *port, const Onnx__TypeProto *type, pd_error *err)
{
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return pd_fail(err, PD_BAD_MODEL, "it is not a tensor; sequences, maps and optionals are not supported");
    if (!pd_check_onnx_type(type->tensor_type->elem_type, err))
        return false;

    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    port->dtype = (pd_dtype)type->tensor_type->elem_type;
    port->any_rank = !shape;
    if (shape && shape->n_dim > PD_MAX_RANK)
        return pd_fail(err, PD_BAD_MODEL, "it has %zu axes, and the limit is %d" PD_RAISE_RANK, shape->n_dim,
                       PD_MAX_RANK);
    for (size_t axis = 0; shape && axis < shape->n_dim; axis++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];
        bool is_fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE && dim->dim_value >= 0;

        port->shape.dims[port->shape.rank++] = is_fixed ? dim->dim_value : PD_FREE;
    }
    return true;
}

static const pd_port *read_ports(pd_network *network, const char *kind, Onnx__ValueInfoProto *const infos[],
                                 size_t count, pd_error *err)
{
    if (count > PD_MAX_PORTS) {
        pd_fail(err, PD_BAD_MODEL, "it has %zu %ss, and the limit is %d" PD_RAISE_PORTS, count, kind, PD_MAX_PORTS);
        return NULL;
    }

    pd_port *ports = pd_arena_alloc(&network->arena, count, sizeof *ports, err);
    for (size_t i = 0; ports && i < count; i++) {
        ports[i].name = infos[i]->name ? infos[i]->name : "";
        if (strcmp(kind, "output") == 0 && is_sequence_of_maps(infos[i]->type)) {
            ports[i] = (pd_port){ports[i].name, PD_FLOAT32, .shape = PD_SHAPE(PD_FREE, PD_FREE)};
        } else if (!read_port(&ports[i], infos[i]->type, err)) {
            pd_error_prefix(err, "%s \"%s\"", kind, ports[i].name);
            return NULL;
        }
    }
    return ports;
}

static bool read_signature(pd_network *network, pd_error *err)
{
    const Onnx__GraphProto *graph = network->model->graph;
    pd_signature *signature = &network->signature;

    if (graph->n_output == 0)
        return pd_fail(err, PD_BAD_MODEL, "the graph has no outputs; export it with at least one");
    *signature = (pd_signature){.input_count = graph->n_input, .output_count = graph->n_output};
    signature->inputs = read_ports(network, "input", graph->input, graph->n_input, err);
    if (signature->inputs)
        signature->outputs = read_ports(network, "output", graph->output, graph->n_output, err);
    return signature->outputs != NULL;
}

void pd_advise_on_memory(pd_error *err)
{
    if (strstr(err->message, "memory limit of"))
        pd_error_append(err, "; raise max_model_mb");
}

static pd_network *load(pd_flat_model *flat, const pd_engine_options *options, const pd_source *base, pd_error *err)
{
    pd_network *network = malloc(sizeof *network);

    if (!network) {
        pd_arena_free(&flat->arena);
        pd_fail_memory(err);
        return NULL;
    }
    *network = (pd_network){
        .options = with_defaults(*options),
        .kernels = choose_kernels(options->isa),
        .packed = &network->own_packed,
        .own_packed = {flat->arena.total, options->memory_limit},
        .arena = flat->arena,
        .model = flat->onnx,
    };
    *flat = (pd_flat_model){0};
    network->arena.limit = options->memory_limit;
    if (pd_arena_check_room(&network->arena, 0, err) &&
        pd_source_read(&network->source, network->model, base, &network->arena, err) && read_signature(network, err))
        return network;
    pd_advise_on_memory(err);
    pd_network_free(network);
    return NULL;
}

pd_network *pd_network_load(pd_flat_model *flat, const pd_engine_options *options, pd_error *err)
{
    return load(flat, options, NULL, err);
}

pd_network *pd_network_extend(pd_network *base, pd_flat_model *flat, pd_error *err)
{
    pd_network *extension = load(flat, &base->options, &base->source, err);

    if (extension) {
        extension->packed = base->packed;
        extension->next_extension = base->next_extension;
        base->next_extension = extension;
    }
    return extension;
}

const pd_signature *pd_network_signature(const pd_network *network)
{
    return &network->signature;
}

const Onnx__ModelProto *pd_network_model(const pd_network *network)
{
    return network->model;
}

const char *pd_network_metadata(const pd_network *network, const char *key)
{
    for (size_t i = 0; i < network->model->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = network->model->metadata_props[i];

        if (entry->key && strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}

size_t pd_network_size(const pd_network *network)
{
    size_t size = network->packed->size;

    for (; network; network = network->next_extension)
        size += network->arena.total;
    return size;
}

size_t pd_network_parameter_count(const pd_network *network)
{
    return network->source.parameter_count;
}

void pd_network_free(pd_network *network)
{
    for (pd_network *next; network; network = next) {
        next = network->next_extension;
        pd_pack_cache_free(&network->own_packed);
        pd_arena_free(&network->arena);
        free(network);
    }
}
