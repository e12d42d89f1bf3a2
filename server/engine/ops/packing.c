#include "engine/ops/packing.h"

#include "common/hash.h"

pd_matrix pd_plan_matrix(const pd_node *node, size_t depth, size_t columns, size_t rows, bool is_gathered)
{
    return pd_matrix_plan(node->kernels, depth, columns,
                          (pd_matrix_use){rows, is_gathered, .needs_blas = node->math == PD_MATH_BLAS});
}

static uint64_t format_of(const pd_matrix *matrix, const pd_weight_layout *layout)
{
    const uint64_t facts[] = {pd_matrix_format(matrix), matrix->columns, layout->depth_step, layout->first_column};

    return pd_hash(facts, sizeof facts, 0);
}

void pd_attach_matrices(pd_matrix matrices[], size_t count, uint8_t *memory, bool is_new)
{
    for (size_t i = 0; i < count; i++, memory += pd_matrix_size(matrices)) {
        if (is_new)
            pd_matrix_settle(matrices, memory);
        matrices[i] = matrices[0];
        pd_matrix_attach(&matrices[i], memory);
    }
}

bool pd_pack_constants(pd_node *node, pd_value *weights, pd_value *bias, const pd_weight_layout *layout,
                       pd_matrix matrices[], size_t count)
{
    pd_value *sources[] = {weights, bias};
    const size_t size = pd_matrix_size(matrices);
    bool is_new = false;
    uint8_t *memory =
        pd_packed_memory(node, sources, PD_COUNT(sources), format_of(matrices, layout), count * size, &is_new);

    if (!memory)
        return false;
    for (size_t i = 0; is_new && i < count; i++) {
        const size_t first = layout->first_column + i * matrices->columns;
        const pd_matrix_source source = {(const float *)weights->data + first * layout->column_step, layout->depth_step,
                                         layout->column_step, bias ? (const float *)bias->data + first : NULL};

        pd_matrix_pack(node->kernels, matrices, memory + i * size, &source);
    }
    pd_attach_matrices(matrices, count, memory, is_new);
    return true;
}

bool pd_pack_fused(pd_node *node, const pd_weight_layout *layout, pd_matrix matrices[], size_t count)
{
    pd_value *weights = node->inputs[PD_FUSED_WEIGHTS], *bias = node->inputs[PD_FUSED_BIAS];

    node->inputs[PD_FUSED_WEIGHTS] = node->inputs[PD_FUSED_BIAS] = NULL;
    return pd_pack_constants(node, weights, bias, layout, matrices, count);
}

void pd_cost_products(pd_node *node, const pd_matrix *matrix, size_t count, size_t rows)
{
    static const char *const names[] = {
        [PD_LAYOUT_PANELS] = "packed", [PD_LAYOUT_COLUMNS] = "packed narrow", [PD_LAYOUT_BLAS] = "OpenBLAS"};
    const size_t weights = count * matrix->padded_depth * matrix->padded_columns;
    const size_t row_ns = pd_multiply_adds_ns(weights, node->kernels->lanes);

    node->kernel = names[matrix->layout];
    node->flops = 2 * rows * count * matrix->depth * matrix->columns;
    node->sample_ns = 1 + rows * (row_ns + pd_stream_ns(count * matrix->columns));
    node->fixed_ns = 15 * count + pd_stream_ns(weights) - PD_MIN(row_ns, pd_stream_ns(weights));
}

void pd_pause_frame(void *frame)
{
    pd_frame_pause(frame);
}
