/* Proves that a model treats the rows of a request independently.
 *
 * The model is traced for one row. Each of its tensors gets a pd_rows, which
 * says what the tensor would be for N rows. An operator's results are mixed
 * unless it says how rows pass through it, and so is whatever is computed from
 * something mixed. docs/engine.md has the whole argument. */
#ifndef PD_ROWS_H
#define PD_ROWS_H

#include "engine/graph.h"

typedef enum {
    PD_ROWS_NONE,  /* its shape is the same for any N */
    PD_ROWS_AXIS,  /* one axis grows with N, and each index on it belongs to one row */
    PD_ROWS_MIXED, /* nothing is known */
} pd_rows_kind;

typedef struct {
    pd_rows_kind kind;

    /* PD_ROWS_AXIS. Along the axis, the rows take turns with `run` indices each:
     * 1 for [T * N], H for [N * H]. It is 0 if all indices are alike. */
    size_t axis, run;

    /* PD_ROWS_NONE. If set, this is a constant that came of shapes, and its element i grows as N to powers[i]. */
    const int64_t *powers;

    const pd_node *culprit; /* PD_ROWS_MIXED */
} pd_rows;

/* What a tensor of the model stands for. */
typedef struct pd_binding {
    pd_value *value; /* NULL if absent */
    pd_rows rows;
} pd_binding;

enum { PD_UNKNOWN_POWER = 1 << 20 }; /* it depends on N in some other way */

struct pd_row_proof {
    pd_binding *inputs;
    struct pd_row_claims *claims;  /* one for each input */
    struct pd_row_result *results; /* one for each output */
};

/* Lets a node make its pd_carry_* calls. Copies the bindings, of which there are `count`. */
bool pd_proof_begin(pd_node *node, const pd_binding inputs[], size_t count);

/* After the node is compiled: what follows for one of its outputs. */
pd_rows pd_proof_result(pd_node *node, size_t output);

/* Overrides whatever would follow, for the operators that work on rows or graphs themselves. */
void pd_proof_settle(pd_node *node, size_t output, pd_rows rows);

static inline pd_rows pd_rows_mixed(const pd_node *culprit)
{
    return (pd_rows){PD_ROWS_MIXED, .culprit = culprit};
}

/* PD_ROWS_NONE in an emitted node. */
pd_rows pd_input_rows(const pd_node *node, size_t input);

bool pd_has_rows_on(const pd_node *node, size_t input, size_t axis);

/* The power of N in an element of a constant input. */
int64_t pd_input_power(const pd_node *node, size_t input, size_t element);

static inline bool pd_rows_are_invariant(pd_rows rows)
{
    return rows.kind == PD_ROWS_NONE && !rows.powers;
}

/* For an operator that gives input 0's elements, in order, a new shape: the rows are then on `axis`. */
void pd_carry_reshaped(pd_node *node, size_t axis);

/* The same where the model's batch is fixed, so that the new shape need not say where the rows go. */
void pd_carry_reshaped_by_position(pd_node *node);

/* The powers of N in the output of a node that does arithmetic on shapes. False if they are unknown. */
bool pd_follow_powers(pd_node *node, size_t output, const int64_t **powers);

#endif
