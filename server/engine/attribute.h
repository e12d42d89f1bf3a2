/* A node's attributes, whether a model or an operator wrote them. They own nothing. */
#ifndef PD_ATTRIBUTE_H
#define PD_ATTRIBUTE_H

#include "common/predictd_types.h"
#include "common/util.h"

typedef struct {
    const int64_t *at;
    size_t count;
} pd_ints;

typedef struct {
    const float *at;
    size_t count;
} pd_floats;

typedef struct {
    const char *const *at;
    size_t count;
} pd_strings;

typedef enum {
    PD_ATTRIBUTE_INT,
    PD_ATTRIBUTE_FLOAT,
    PD_ATTRIBUTE_STRING,
    PD_ATTRIBUTE_INTS,
    PD_ATTRIBUTE_FLOATS,
    PD_ATTRIBUTE_STRINGS,
    PD_ATTRIBUTE_TENSOR,
    PD_ATTRIBUTE_GRAPH,
} pd_attribute_type;

typedef struct {
    const char *name;
    pd_attribute_type type;
    union {
        int64_t integer;
        float real;
        const char *string;
        pd_ints ints;
        pd_floats floats;
        pd_strings strings;
        const struct pd_weight *tensor;
        const struct pd_source_graph *graph;
    };
} pd_attribute;

typedef struct {
    const pd_attribute *at;
    size_t count;
} pd_attributes;

/* For emitted nodes. Emitting copies numbers and lists of them; a name or string must be static. */
#define PD_ATTRIBUTES(...) ((pd_attributes){(pd_attribute[]){__VA_ARGS__}, PD_COUNT(((pd_attribute[]){__VA_ARGS__}))})
#define PD_INT(key, value) ((pd_attribute){key, PD_ATTRIBUTE_INT, .integer = (value)})
#define PD_FLOAT(key, value) ((pd_attribute){key, PD_ATTRIBUTE_FLOAT, .real = (value)})
#define PD_STRING(key, value) ((pd_attribute){key, PD_ATTRIBUTE_STRING, .string = (value)})
#define PD_INTS(key, array, count) ((pd_attribute){key, PD_ATTRIBUTE_INTS, .ints = {array, count}})
#define PD_FLOATS(key, array, count) ((pd_attribute){key, PD_ATTRIBUTE_FLOATS, .floats = {array, count}})

#endif
