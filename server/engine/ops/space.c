/* DepthToSpace and SpaceToDepth: a transpose between two reshapes, in the layout that the input already has. */
#include "engine/ops/lowering.h"

/* The six axes of an image in blocks. */
enum { BATCH, CHANNEL, ROW, COLUMN, BLOCK_ROW, BLOCK_COLUMN, BLOCK_AXES };

typedef struct {
    int order[BLOCK_AXES];
} arrangement;

/* By whether channels are last, and for the deep ones also by mode. */
static const arrangement spread[2] = {
    {{BATCH, CHANNEL, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN}},
    {{BATCH, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN, CHANNEL}},
};
static const arrangement deep[2][2] = {
    {{{BATCH, BLOCK_ROW, BLOCK_COLUMN, CHANNEL, ROW, COLUMN}},
     {{BATCH, CHANNEL, BLOCK_ROW, BLOCK_COLUMN, ROW, COLUMN}}},
    {{{BATCH, ROW, COLUMN, BLOCK_ROW, BLOCK_COLUMN, CHANNEL}},
     {{BATCH, ROW, COLUMN, CHANNEL, BLOCK_ROW, BLOCK_COLUMN}}},
};

static pd_value *rearrange(pd_node *node, pd_value *x, const int64_t sizes[], const arrangement *from,
                           const arrangement *to)
{
    pd_shape shape = {BLOCK_AXES};
    int64_t position[BLOCK_AXES], perm[BLOCK_AXES];

    for (int axis = 0; axis < BLOCK_AXES; axis++) {
        shape.dims[axis] = sizes[from->order[axis]];
        position[from->order[axis]] = axis;
    }
    for (int axis = 0; axis < BLOCK_AXES; axis++)
        perm[axis] = position[to->order[axis]];
    return pd_transpose(node, pd_reshape(node, x, &shape), perm);
}

static bool block_sizes(pd_node *node, bool to_space, int64_t sizes[])
{
    const pd_shape *x = &node->inputs[0]->shape;
    int64_t block = pd_attribute_int(node, "blocksize", 0);

    if (block < 1 || block > INT16_MAX)
        return pd_refuse(node, "blocksize is %lld, expected 1 to %d", (long long)block, INT16_MAX);
    if (to_space ? x->dims[1] % (block * block) : x->dims[2] % block || x->dims[3] % block)
        return pd_refuse(node, "its input's shape %s does not divide into blocks of %lld", pd_shape_format(x).text,
                         (long long)block);
    sizes[BATCH] = x->dims[0];
    sizes[CHANNEL] = x->dims[1] / (to_space ? block * block : 1);
    sizes[ROW] = x->dims[2] / (to_space ? 1 : block);
    sizes[COLUMN] = x->dims[3] / (to_space ? 1 : block);
    sizes[BLOCK_ROW] = sizes[BLOCK_COLUMN] = block;
    return true;
}

static bool compile_blocks(pd_node *node)
{
    static const char *const modes[] = {"DCR", "CRD", NULL};
    pd_value *x = node->inputs[0];
    bool to_space = node->op->variant;
    int64_t sizes[BLOCK_AXES], perm[PD_MAX_RANK];

    if (!pd_require_rank(node, 0, 4, 4) || !block_sizes(node, to_space, sizes))
        return false;

    bool last = pd_untransposed(x, perm) && perm[1] == 3;
    const arrangement *depth = &deep[last][pd_attribute_choice(node, "mode", modes)], *space = &spread[last];
    pd_value *y = rearrange(node, last ? pd_channels_last(node, x) : x, sizes, to_space ? depth : space,
                            to_space ? space : depth);

    if (!y)
        return false;

    int64_t block = sizes[BLOCK_ROW], channels = sizes[CHANNEL] * (to_space ? 1 : block * block);
    int64_t rows = sizes[ROW] * (to_space ? block : 1), columns = sizes[COLUMN] * (to_space ? block : 1);

    pd_carry_axis(node, 0, 0, 0, 0);
    if (last)
        y = pd_channels_first(node, pd_reshape(node, y, &PD_SHAPE(sizes[BATCH], rows, columns, channels)));
    return pd_set_output(node, 0, pd_reshape(node, y, &PD_SHAPE(sizes[BATCH], channels, rows, columns)));
}

const pd_op pd_space_ops[] = {
    {"DepthToSpace", 1, 1, 1, compile_blocks, .variant = true},
    {"SpaceToDepth", 1, 1, 1, compile_blocks, .variant = false},
    {0},
};
