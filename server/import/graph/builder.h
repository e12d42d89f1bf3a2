/* Builds an ONNX graph from values that know their type and shape.
 *
 * A dimension that is not known until a request comes is a negative number: a
 * symbol, which stands for the same size wherever it occurs. Only what the
 * outputs depend on is written, so a value may be made in case it is needed.
 * Everything belongs to the builder's job. */
#ifndef PD_IMPORT_BUILDER_H
#define PD_IMPORT_BUILDER_H

#include "common/tensor.h"
#include "import/job.h"
#include "import/map.h"
#include "import/onnx/messages.h"

enum { PD_OPSET = 20, PD_OPSET_IR_VERSION = 9 };

typedef struct pd_builder pd_builder;
typedef struct pd_value pd_value;
typedef struct pd_scope pd_scope;

/* A name in the graph. Several values may share one, with different masks. */
typedef struct {
    const char *name;
    struct pd_operation *producer; /* NULL for inputs and constants */
    bool is_used;
} pd_slot;

struct pd_value {
    pd_builder *builder;
    pd_slot *slot;
    pd_dtype dtype;
    pd_shape shape;
    const void *data;      /* of a constant; else NULL */
    const pd_shape *sizes; /* of an integer scalar or vector that holds dimensions: those */
    pd_value *mask;        /* which steps are data and not padding, if a layer has said so */
    bool is_literal;       /* a Python number, which takes the other operand's type */
};

typedef struct {
    size_t count;
    pd_value **at;
} pd_values;

typedef struct pd_operation {
    Onnx__NodeProto *node;
    pd_values inputs, outputs; /* an input may be NULL */
    pd_scope *body;
    bool may_omit_outputs;
} pd_operation;

/* The main graph, or the body of a loop. */
struct pd_scope {
    pd_scope *outer;
    pd_values inputs, outputs;
    pd_operation **operations;
    size_t operation_count;
};

struct pd_builder {
    pd_job *job;
    const char *label; /* what new nodes are named after */
    pd_scope *scope;
    pd_values symbols; /* for each, an int64 vector that holds its size */
    pd_map names;
    size_t node_count;
};

#define PD_LIST(type, ...)                                 \
    sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) \
    {                                                      \
        __VA_ARGS__                                        \
    }
#define PD_VALUES(...) ((pd_values){PD_LIST(pd_value *, __VA_ARGS__)})
#define PD_DIMS(...) ((pd_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define PD_SCALAR_SHAPE ((pd_shape){0})

pd_builder *pd_builder_new(pd_job *job);

/* In `shape`, here and below, PD_FREE asks for a new symbol. */
pd_value *pd_add_input(pd_builder *builder, const char *name, pd_dtype dtype, pd_shape shape);
void pd_add_output(pd_value *value, const char *name);

/* Keeps `data`. */
pd_value *pd_constant(pd_builder *builder, pd_dtype dtype, pd_shape shape, const void *data);

/* These copy their numbers. */
pd_value *pd_integers(pd_builder *builder, size_t count, const int64_t *integers);
pd_value *pd_numbers(pd_builder *builder, pd_dtype dtype, pd_shape shape, const double *numbers);
pd_value *pd_scalar(pd_builder *builder, pd_dtype dtype, double number);
pd_value *pd_filled(pd_builder *builder, pd_dtype dtype, pd_shape shape, double number);

#define PD_INTEGERS(builder, ...) pd_integers(builder, PD_LIST(int64_t, __VA_ARGS__))

/* A copy of a constant's elements. */
double *pd_elements(const pd_value *constant);

/* Adds a node and returns its first output. The first input is never NULL. */
pd_value *pd_emit(const char *op, pd_dtype dtype, pd_shape shape, pd_values inputs);
pd_value *pd_emit_next_output(const pd_value *first, pd_dtype dtype, pd_shape shape);

/* These give an attribute to the node that pd_emit just made for `result`, and return `result`. */
pd_value *pd_set_int(pd_value *result, const char *name, int64_t value);
pd_value *pd_set_ints(pd_value *result, const char *name, size_t count, const int64_t *values);
pd_value *pd_set_float(pd_value *result, const char *name, double value);
pd_value *pd_set_floats(pd_value *result, const char *name, size_t count, const float *values);
pd_value *pd_set_text(pd_value *result, const char *name, const char *value);
pd_value *pd_set_texts(pd_value *result, const char *name, size_t count, const char *const *values);

/* The dimensions as an int64 vector. */
pd_value *pd_shape_value(pd_builder *builder, pd_shape shape);

/* The dimension that an integer of one element stands for. */
int64_t pd_as_dimension(pd_value *size);

/* Until pd_loop_end, nodes go into the body. Returns the step's number, then the states. */
pd_values pd_loop_begin(pd_values initial_states);

/* Returns the last states, then the result of each step along a new first axis. */
pd_values pd_loop_end(int64_t steps, pd_values initial_states, pd_values next_states, pd_value *result);

static inline pd_job *pd_job_of(const pd_value *value)
{
    return value->builder->job;
}

void pd_push_value(pd_job *job, pd_values *values, pd_value *value);

/* Appends a dimension; refuses more than PD_MAX_RANK. */
void pd_push_dim(pd_job *job, pd_shape *shape, int64_t dim);

/* As pd_shape_format, with every symbol shown as free. */
const char *pd_describe_shape(pd_job *job, pd_shape shape);

#endif
