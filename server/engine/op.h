/* How an operator is written.
 *
 * An operator is a row in a table `const pd_op pd_FAMILY_ops[]`, which ends in
 * {0} and lies in ops/FAMILY.c. The build finds every such table.
 *
 * Its compile function sees one node, whose inputs have known types and shapes
 * and, if they are constants, known data. It trusts none of these, nor any
 * attribute, so that the run function has nothing to check but a request's data.
 * It does one of two things:
 *
 *   - defines the outputs with pd_output and sets node->run (see step.h), or
 *   - lowers the node: emits other operators and gives their results to pd_set_output.
 *
 * Either way, it says which axes it keeps apart (pd_carry_axis and its kin).
 * The engine runs a node whose inputs are all constants at once, and never runs
 * one whose outputs are all empty. Inputs may be empty. Every float is float32.
 *
 * Errors are sticky: after the first, which is the one reported, every function
 * here fails at once, and those that emit accept the NULLs that came of it. A
 * chain of emits therefore needs no checks, unless it looks into a result.
 *
 * Threads: everything here belongs to the one thread that compiles. */
#ifndef PD_OP_H
#define PD_OP_H

#include "common/arena.h"
#include "common/tensor.h"
#include "engine/attribute.h"
#include "engine/step.h"
#include "kernels/kernels.h"

typedef struct pd_graph pd_graph;
typedef struct pd_node pd_node;
typedef struct pd_row_proof pd_row_proof;

/* A tensor of one sample. Operators only read it. */
typedef struct pd_value {
    pd_dtype dtype; /* never PD_FLOAT16 or PD_FLOAT64 */
    pd_shape shape;
    size_t count;     /* of elements */
    const void *data; /* a constant's elements, else NULL; gone after compiling, so params must not point here */
    pd_node *producer;
    size_t uses; /* known once `prepare` is called */

    /* The engine's own. */
    uint64_t fingerprint; /* of how it was made: equal fingerprints mean equal elements */
    bool is_lasting;      /* its data lasts as long as the plan */
    struct pd_buffer *buffer;
} pd_value;

enum {
    PD_OP_FLOAT_ONLY = 1 << 0,  /* the engine checks that every input is a float */
    PD_OP_RANDOM = 1 << 1,      /* draws from frame->draws, so is never folded or merged with its twin */
    PD_OP_INTERNAL = 1 << 2,    /* can be emitted, but not named by a model */
    PD_OP_SELECTS = 1 << 3,     /* only copies elements of input 0; the other inputs say which */
    PD_OP_ELEMENTWISE = 1 << 4, /* broadcasts all its inputs to one output, so transposes pass through it */
    PD_OP_NEVER_FOLDS = 1 << 5, /* stays a step even if its inputs are constants */
};

enum { PD_VARIADIC = -1 };

typedef struct {
    const char *name;
    int min_inputs; /* these are present */
    int max_inputs; /* or PD_VARIADIC, and then all are present */
    int outputs;    /* at most; or PD_VARIADIC */
    bool (*compile)(pd_node *node);

    /* Optional. Called after the passes, for the nodes that will run: the place to pack weights. */
    bool (*prepare)(pd_node *node);

    unsigned flags;
    int variant;        /* tells apart the rows that share functions */
    const char *domain; /* NULL for ONNX's own */
    const char *note;   /* its limits, as a sentence for docs/operators.md */
} pd_op;

/* The inputs of a node that accepts fusion. It computes
 *     activation(product(X, WEIGHTS) + BIAS + RESIDUAL)
 * with the output's channels on its last axis. WEIGHTS is a constant, BIAS is
 * NULL or a constant with one element for each channel, and RESIDUAL is NULL or
 * has as many elements as the output and is no constant. Its row has max_inputs = 4. The passes
 * replace the last three and set `activation`, so only `prepare` may read their data. */
enum { PD_FUSED_X, PD_FUSED_WEIGHTS, PD_FUSED_BIAS, PD_FUSED_RESIDUAL };

typedef struct {
    bool accepts; /* a bias and an activation */
    bool accepts_residual;
    bool accepts_scale; /* the output's channels are `channel_axis` of WEIGHTS, which the passes may scale */
    size_t channel_axis;
    bool accepts_activation;  /* alone: for a node that is no product, whatever its inputs */
    pd_activation activation; /* set by the passes; zeroed for none */
} pd_fusion;

struct pd_node {
    const pd_op *op;
    const char *name; /* the user's; an emitted node has that of its origin */
    int64_t opset;    /* of the operator's domain; PD_NEWEST_OPSET in an emitted node */
    pd_attributes attributes;
    pd_value **inputs; /* max_inputs of them, NULL where absent; `prepare` sets to NULL those that it has packed */
    size_t input_count;
    pd_value **outputs; /* op->outputs of them, unless that is PD_VARIADIC */
    size_t output_count;
    const pd_kernels *kernels; /* outlives the plan */
    pd_math math;
    uint64_t random_stream; /* differs among the PD_OP_RANDOM nodes of a plan */

    /* Set by `compile` or `prepare`. Only `run` is required. */
    pd_run_function *run;
    void *params;        /* set by pd_params */
    size_t scratch_size; /* bytes for the whole step, however many samples */
    const char *kernel;  /* a static name for profiles, such as "packed" */
    uint64_t flops;      /* for one sample */
    uint64_t fixed_ns;   /* rough cost of a run beyond that of its samples, such as fetching weights */
    uint64_t sample_ns;  /* rough cost of a sample; if 0, it is guessed from flops and sizes */
    pd_fusion fusion;
    bool is_view;                /* in place of `run`: the output is input 0's memory */
    pd_activation as_activation; /* what the node does to input 0, if a neighbour could do it instead */

    /* The engine's own. */
    pd_graph *graph;
    pd_arena *memory; /* for params */
    const char *origin_op;
    pd_row_proof *proof;
    bool *wanted;
    pd_node *prev, *next;
};

enum { PD_NEWEST_OPSET = 1000 };

/* ---- Checking ---- */

/* Refuses the node; the engine adds its operator and name. Say what was found,
 * what was expected and, if known, what to do. For `return pd_refuse(...)`. */
#define pd_refuse(node, ...) (pd_set_refusal(node, __VA_ARGS__), pd_false())
__attribute__((cold)) void pd_set_refusal(pd_node *node, const char *format, ...) PD_PRINTF(2);

/* Turns an axis in [-rank, rank) into one in [0, rank), or refuses. */
bool pd_axis(pd_node *node, int64_t axis, size_t rank, size_t *result);

/* Turns a list of axes into a set of bits, or refuses one that is out of range or repeated. */
bool pd_axes(pd_node *node, pd_ints axes, size_t rank, unsigned *set);

/* These refuse unless the input, if present, is as they say. */
bool pd_require_type(pd_node *node, size_t input, pd_dtype dtype);
bool pd_require_rank(pd_node *node, size_t input, size_t min_rank, size_t max_rank);
bool pd_require_shape(pd_node *node, size_t input, const pd_shape *shape);
bool pd_require_constant(pd_node *node, size_t input);

/* Broadcasts `other` into *shape as NumPy does, or refuses. */
bool pd_broadcast(pd_node *node, pd_shape *shape, const pd_shape *other);

/* The product of dimensions [from, to). */
size_t pd_shape_span(const pd_shape *shape, size_t from, size_t to);

/* [size, 1, 1, ...], which broadcasts along the axes after its first. */
pd_shape pd_column_shape(int64_t size, size_t rank);

#define PD_SHAPE(...) ((pd_shape){PD_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* ---- Attributes and constant inputs ----
 * An attribute of the wrong type refuses the node, and gives the fallback. */

bool pd_has_attribute(const pd_node *node, const char *name);
int64_t pd_attribute_int(pd_node *node, const char *name, int64_t fallback);
float pd_attribute_float(pd_node *node, const char *name, float fallback);
const char *pd_attribute_string(pd_node *node, const char *name, const char *fallback);
pd_ints pd_attribute_ints(pd_node *node, const char *name); /* empty if absent, as are the next two */
pd_floats pd_attribute_floats(pd_node *node, const char *name);
pd_strings pd_attribute_strings(pd_node *node, const char *name);
pd_value *pd_attribute_tensor(pd_node *node, const char *name);                    /* a constant; NULL if absent */
const struct pd_source_graph *pd_attribute_graph(pd_node *node, const char *name); /* refuses if absent */

/* The index of a string attribute among `choices`, which end in NULL; 0 if it is absent. Refuses others. */
size_t pd_attribute_choice(pd_node *node, const char *name, const char *const choices[]);

/* The type that the engine computes in for one of ONNX's type numbers, or refuses. */
bool pd_compute_type(pd_node *node, int64_t onnx_type, pd_dtype *dtype);

/* A constant input's elements, of any numeric type; empty if it is absent. Refuses one that depends on a request. */
bool pd_input_ints(pd_node *node, size_t input, pd_ints *ints);
bool pd_input_floats(pd_node *node, size_t input, pd_floats *floats);

/* For a list that was an attribute in old opsets and is an input in new ones: whichever the node has. */
bool pd_input_or_attribute_ints(pd_node *node, size_t input, const char *name, pd_ints *ints);

/* ---- Defining a step ---- */

/* Defines an output. Refuses a negative dimension, or a size past the memory limit.
 * An optional output need be defined only if the model wants it; one that is defined has memory. */
bool pd_output(pd_node *node, size_t output, pd_dtype dtype, const pd_shape *shape);
bool pd_wants_output(const pd_node *node, size_t output);

/* Zeroed memory that lasts as long as the plan; pd_params also makes it the step's `params`. */
void *pd_params(pd_node *node, size_t size);
void *pd_plan_memory(pd_node *node, size_t count, size_t size);

/* Zeroed memory that lasts until compiling ends. */
void *pd_compile_memory(pd_node *node, size_t count, size_t size);

/* Room, aligned to a cache line, for a packed form of some constants (NULLs among them are fine).
 * `format` is a hash or a number that tells apart all the ways in which this
 * operator packs the same constants. The network's plans share the result where
 * they can: *is_new says whether the caller must fill it, padding and all, which must not fail. */
void *pd_packed_memory(pd_node *node, pd_value *const sources[], size_t source_count, uint64_t format, size_t size,
                       bool *is_new);

/* ---- Lowering ---- */

/* Compiles another operator, as of the newest opset, and gives its first output. */
pd_value *pd_emit(pd_node *origin, const char *op, pd_attributes attributes, pd_value *const inputs[],
                  size_t input_count);
bool pd_emit_outputs(pd_node *origin, const char *op, pd_attributes attributes, pd_value *const inputs[],
                     size_t input_count, pd_value *outputs[], size_t output_count);

/* PD_EMIT(node, "Add", a, b); PD_EMIT_WITH(node, "Softmax", PD_ATTRIBUTES(PD_INT("axis", 1)), x) */
#define PD_EMIT(origin, op, ...) PD_EMIT_WITH(origin, op, (pd_attributes){0}, __VA_ARGS__)
#define PD_EMIT_WITH(origin, op, attributes, ...) \
    pd_emit(origin, op, attributes, (pd_value *[]){__VA_ARGS__}, PD_COUNT(((pd_value *[]){__VA_ARGS__})))

/* Makes any value an output of the node. Accepts the NULL of a failed emit. */
bool pd_set_output(pd_node *node, size_t output, pd_value *value);

/* These copy their data. */
pd_value *pd_constant(pd_node *node, pd_dtype dtype, const pd_shape *shape, const void *data);
pd_value *pd_constant_float(pd_node *node, float scalar);
pd_value *pd_constant_ints(pd_node *node, const int64_t *ints, size_t count);

/* A reshape costs no step, nor does a transpose that moves only axes of size 1, or a cast to the same type. */
pd_value *pd_reshape(pd_node *node, pd_value *x, const pd_shape *shape);
pd_value *pd_transpose(pd_node *node, pd_value *x, const int64_t perm[]);
pd_value *pd_cast(pd_node *node, pd_value *x, pd_dtype dtype);

/* A float function of one element, which a neighbour may take over. */
pd_value *pd_apply(pd_node *node, pd_activation activation, pd_value *x);

/* The node that computes a value at run time, if it is of this operator; else NULL. */
pd_node *pd_producer(const pd_value *value, const char *op);

/* ---- Layout ----
 * Convolution and pooling compute with channels last: they lower to
 * pd_channels_first(internal operator(pd_channels_last(x))). Neighbouring
 * transposes cancel, provided that the operators between them let them pass. */

pd_value *pd_channels_last(pd_node *node, pd_value *x);  /* [N, C, ...] to [N, ..., C] */
pd_value *pd_channels_first(pd_node *node, pd_value *x); /* and back */

/* If x is pd_transpose(source, perm), gives source and fills perm: axis i of x
 * is axis perm[i] of source. Else NULL. An operator lets a transpose pass by
 * emitting itself on `source`, with its axes mapped, and transposing the result. */
pd_value *pd_untransposed(const pd_value *x, int64_t perm[PD_MAX_RANK]);

/* For an operator of several inputs, once its output is defined: whether to let the transpose of `leader`
 * pass, whose perm it fills. If so, each input goes through pd_transpose_back, which also pads its rank. */
bool pd_should_pass_transpose(const pd_node *node, const pd_value *leader, int64_t perm[PD_MAX_RANK]);
pd_value *pd_transpose_back(pd_node *node, pd_value *x, const int64_t perm[], size_t rank);

/* ---- The proof that rows do not mix ----
 * To carry an axis is to promise that index i on it in the output depends on
 * index i alone in the input, in the same way for every i and whatever the
 * axis's size. Decide from attributes, never from a size being 1: the batch has
 * size 1 here. An axis that is not carried mixes. Only the model's own nodes
 * count, so an operator that lowers makes these calls too, at any point. */

void pd_carry_axis(pd_node *node, size_t input, size_t from_axis, size_t output, size_t to_axis);

/* Each axis to the same place, but for those whose bits are set in `except`. */
void pd_carry_axes(pd_node *node, size_t input, size_t output, unsigned except);

/* Axes aligned from the right, as in broadcasting to `output_rank` axes, but for the last `except_last`. */
void pd_carry_broadcast(pd_node *node, size_t input, size_t output, size_t output_rank, size_t except_last);

/* Element `element` of a constant input is the size of an output axis, so it may be the batch size, as in Resize. */
void pd_carry_size(pd_node *node, size_t input, size_t element, size_t output, size_t axis);

/* Whether an input's axis grows with the batch, or the model's batch is fixed. For an operator whose
 * output takes its size from one input, as in GatherElements: it carries the others only if this holds. */
bool pd_axis_follows_batch(const pd_node *node, size_t input, size_t axis);

#endif
