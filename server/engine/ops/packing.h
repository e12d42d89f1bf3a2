/* Joins a step to the product kernels: its weights, its cost and its pauses.
 *
 * Threads: as in op.h and step.h. */
#ifndef PD_PACKING_H
#define PD_PACKING_H

#include "engine/op.h"
#include "kernels/product.h"

/* Where matrices of one shape lie in a constant: side by side, from `first_column` on. */
typedef struct {
    size_t depth_step, column_step; /* as in pd_matrix_source */
    size_t first_column;
} pd_weight_layout;

pd_matrix pd_plan_matrix(const pd_node *node, size_t depth, size_t columns, size_t rows, bool is_gathered);

/* Points `count` matrices, the first of which holds the plan for all, at packed forms that lie one after another. */
void pd_attach_matrices(pd_matrix matrices[], size_t count, uint8_t *memory, bool is_new);

/* Packs constants for such matrices, and attaches them. The bias may be NULL. */
bool pd_pack_constants(pd_node *node, pd_value *weights, pd_value *bias, const pd_weight_layout *layout,
                       pd_matrix matrices[], size_t count);

/* The same for PD_FUSED_WEIGHTS and PD_FUSED_BIAS, which it takes from the node. */
bool pd_pack_fused(pd_node *node, const pd_weight_layout *layout, pd_matrix matrices[], size_t count);

/* For weights that come with the request: packs them into `memory`, for use until it is overwritten. */
static inline void pd_pack_now(const pd_kernels *kernels, pd_matrix *matrix, void *memory,
                               const pd_matrix_source *source, pd_frame *frame)
{
    pd_matrix_pack(kernels, matrix, memory, source);
    pd_matrix_attach(matrix, memory);
    pd_worked(frame, 10 + matrix->depth * matrix->columns / 4);
}

/* Sets the node's costs and kernel name, for `rows` rows in each sample times each of `count` matrices. */
void pd_cost_products(pd_node *node, const pd_matrix *matrix, size_t count, size_t rows);

void pd_pause_frame(void *frame);

static inline pd_pacer pd_pacer_of(pd_frame *frame)
{
    return (pd_pacer){&frame->ns_to_pause, pd_pause_frame, frame};
}

#endif
