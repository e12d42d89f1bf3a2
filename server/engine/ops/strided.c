#include "engine/ops/strided.h"

#include <string.h>

/* A longer line is cut up, so that the run can pause. */
enum { PS_PER_NS = 1000, PIECE_NS = 8000, LINE_NS = 4 };

static void advance(pd_line *line, const pd_walk_axis *axis, ptrdiff_t count, size_t input_count)
{
    line->out += axis->out * count;
    for (size_t i = 0; i < input_count; i++)
        line->in[i] += axis->in[i] * count;
}

static bool visit_line(const pd_walk *walk, pd_line *line, pd_frame *frame)
{
    if (!walk->visit(walk, line, frame->err))
        return false;
    pd_worked(frame, LINE_NS + line->count * walk->ps_each / PS_PER_NS);
    return true;
}

static bool visit_in_pieces(const pd_walk *walk, pd_line line, pd_frame *frame)
{
    size_t piece = pd_round_up((size_t)PIECE_NS * PS_PER_NS / walk->ps_each + 1, PD_CACHE_LINE);

    for (size_t left = line.count;; left -= piece) {
        line.count = PD_MIN(left, piece);
        if (!visit_line(walk, &line, frame))
            return false;
        if (left <= piece)
            return true;
        advance(&line, line.axis, (ptrdiff_t)piece, walk->input_count);
    }
}

static inline bool visit(const pd_walk *walk, pd_line *line, pd_frame *frame)
{
    bool is_long = line->count * walk->ps_each > (size_t)PIECE_NS * PS_PER_NS;

    return is_long ? visit_in_pieces(walk, *line, frame) : visit_line(walk, line, frame);
}

static void visit_many(const pd_walk *walk, pd_line line, size_t count, pd_frame *frame)
{
    const pd_walk_axis *outer = &walk->axes[1];

    for (size_t part;; advance(&line, outer, (ptrdiff_t)part, walk->input_count)) {
        part = PD_MIN(count, walk->lines_at_once);
        walk->visit_lines(walk, &line, outer, part);
        pd_worked(frame, LINE_NS + part + part * line.count * walk->ps_each / PS_PER_NS);
        count -= part;
        if (count == 0)
            return;
    }
}

static bool walk_axis(const pd_walk *walk, size_t level, pd_line line, pd_frame *frame)
{
    const pd_walk_axis *axis = &walk->axes[level];

    if (level == 1 && walk->visit_lines) {
        visit_many(walk, line, axis->size, frame);
        return true;
    }
    for (size_t left = axis->size;; advance(&line, axis, 1, walk->input_count)) {
        if (!(level == 1 ? visit(walk, &line, frame) : walk_axis(walk, level - 1, line, frame)))
            return false;
        if (--left == 0)
            return true;
    }
}

static bool run_walk(const pd_step *step, pd_frame *frame)
{
    const pd_walk *walk = step->params;
    size_t together = walk->spans_samples ? frame->samples : 1;
    pd_line line = {.count = walk->axes[0].size * together, .axis = walk->axes};

    for (size_t sample = 0; sample < frame->samples; sample += together) {
        line.out = pd_out(step, frame, 0, sample);
        line.in[0] = (const uint8_t *)pd_in(step, frame, 0, sample) + walk->first_offset;
        for (size_t i = 1; i < walk->input_count; i++)
            line.in[i] = pd_in(step, frame, i, sample);
        if (walk->rank == 1 && walk->visit_lines && frame->samples > 1) {
            visit_many(walk, line, frame->samples, frame);
            break;
        }
        if (!(walk->rank == 1 ? visit(walk, &line, frame) : walk_axis(walk, walk->rank - 1, line, frame)))
            return false;
    }
    return true;
}

typedef struct {
    size_t rank;
    pd_walk_axis at[PD_WALK_AXES];
} axis_list;

static bool continues(const pd_walk_axis *inner, const pd_walk_axis *outer)
{
    for (size_t i = 0; i < PD_WALK_INPUTS; i++)
        if (outer->in[i] != inner->in[i] * (ptrdiff_t)inner->size)
            return false;
    return outer->out == inner->out * (ptrdiff_t)inner->size;
}

/* Adds an axis outside the others, or lengthens the last if it carries on from it. */
static void add_axis(axis_list *axes, const pd_walk_axis *axis)
{
    if (axis->size == 1)
        return;
    if (axes->rank && continues(&axes->at[axes->rank - 1], axis))
        axes->at[axes->rank - 1].size *= axis->size;
    else
        axes->at[axes->rank++] = *axis;
}

static ptrdiff_t sample_stride(const pd_value *value)
{
    return value->data ? 0 : (ptrdiff_t)(value->count * pd_dtype_size(value->dtype));
}

static bool start_walk(pd_node *node, pd_walk *walk, axis_list *axes)
{
    pd_walk_axis samples = {.out = sample_stride(node->outputs[0])};

    for (size_t i = 0; i < walk->input_count; i++)
        samples.in[i] = sample_stride(node->inputs[i]);
    if (axes->rank == 0) {
        samples.size = 1;
        axes->at[axes->rank++] = samples;
    }

    pd_walk_axis *kept = pd_plan_memory(node, axes->rank + 1, sizeof *kept);
    if (!kept)
        return false;
    walk->axes = memcpy(kept, axes->at, axes->rank * sizeof *kept);
    walk->rank = axes->rank;
    kept[axes->rank] = samples;
    walk->spans_samples = axes->rank == 1 && continues(kept, &samples);

    size_t lines = 1;
    for (size_t level = 1; level < axes->rank; level++)
        lines *= kept[level].size;
    node->sample_ns = 1 + lines * (walk->spans_samples ? 0 : LINE_NS) + lines * kept->size * walk->ps_each / PS_PER_NS;
    node->run = run_walk;
    return true;
}

bool pd_walk_broadcast(pd_node *node, pd_walk *walk, size_t input_count, pd_line_function *visit_function,
                       size_t ps_each)
{
    const pd_value *output = node->outputs[0];
    pd_walk_axis dense = {.out = (ptrdiff_t)pd_dtype_size(output->dtype)};
    axis_list axes = {0};

    *walk = (pd_walk){visit_function, input_count, .ps_each = ps_each};
    for (size_t i = 0; i < input_count; i++)
        dense.in[i] = (ptrdiff_t)pd_dtype_size(node->inputs[i]->dtype);
    for (size_t back = 1; back <= output->shape.rank; back++) {
        pd_walk_axis axis = {(size_t)output->shape.dims[output->shape.rank - back], dense.out};

        dense.out *= (ptrdiff_t)axis.size;
        for (size_t i = 0; i < input_count; i++) {
            const pd_shape *shape = &node->inputs[i]->shape;

            if (back <= shape->rank && shape->dims[shape->rank - back] != 1) {
                axis.in[i] = dense.in[i];
                dense.in[i] *= (ptrdiff_t)axis.size;
            }
        }
        add_axis(&axes, &axis);
    }
    node->flops = output->count;
    return start_walk(node, walk, &axes);
}

void pd_walk_short_lines(pd_walk *walk, pd_lines_function *visit_lines, size_t elements)
{
    const size_t length = walk->axes[0].size;

    if (walk->spans_samples || length == 0 || length > elements / 4)
        return;
    walk->visit_lines = visit_lines;
    walk->lines_at_once = elements / length;
}

pd_selection pd_select_all(const pd_shape *shape)
{
    pd_selection selection = {shape->rank};

    for (size_t axis = 0; axis < shape->rank; axis++) {
        selection.sizes[axis] = shape->dims[axis];
        selection.strides[axis] = (int64_t)pd_shape_span(shape, axis + 1, shape->rank);
    }
    return selection;
}

typedef struct {
    pd_walk walk;
    size_t piece;        /* bytes that lie together on both sides, and that the walk takes for one element */
    pd_walk_axis across; /* for a transpose: the axis along which the input lies together */
    pd_transpose_kernel *transpose;
} copy_params;

static inline void copy_pieces(const pd_line *line, size_t piece)
{
    uint8_t *out = line->out;
    const uint8_t *in = line->in[0];
    ptrdiff_t out_stride = line->axis->out, in_stride = line->axis->in[0];

    for (ptrdiff_t i = 0, count = (ptrdiff_t)line->count; i < count; i++)
        memcpy(out + i * out_stride, in + i * in_stride, piece);
}

static bool copy_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    size_t piece = ((const copy_params *)walk)->piece;

    switch (piece) { /* so that memcpy is inlined */
    case 1:
        copy_pieces(line, 1);
        break;
    case 4:
        copy_pieces(line, 4);
        break;
    case 8:
        copy_pieces(line, 8);
        break;
    case 16:
        copy_pieces(line, 16);
        break;
    default:
        copy_pieces(line, piece);
    }
    return true;
}

static bool transpose_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const copy_params *params = (const copy_params *)walk;

    params->transpose((float *)line->out, (size_t)params->across.out / sizeof(float), (const float *)line->in[0],
                      (size_t)line->axis->in[0] / sizeof(float), line->count, params->across.size);
    return true;
}

static pd_walk_axis take_axis(axis_list *axes, size_t level)
{
    pd_walk_axis axis = axes->at[level];

    memmove(&axes->at[level], &axes->at[level + 1], (--axes->rank - level) * sizeof axis);
    return axis;
}

/* So that each visit copies many elements: takes the axis that the input lies along out of the walk, and
 * walks a very short axis outside its neighbour. */
static void choose_copy(copy_params *params, axis_list *axes)
{
    enum { LONGEST_PIECE = 1 << 18, SHORT_LINE = 8, PIECE_PS = 500, BYTE_PS = 40, TRANSPOSE_PS = 300 };

    for (size_t level = 0; level < axes->rank; level++) {
        if (axes->at[level].in[0] != (ptrdiff_t)params->piece || axes->at[level].size > LONGEST_PIECE)
            continue;
        if (level == 0) {
            params->piece *= take_axis(axes, 0).size;
        } else if (params->piece == sizeof(float) && axes->at[0].in[0] > 0) {
            params->across = take_axis(axes, level);
            params->walk.visit = transpose_line;
        }
        break;
    }
    if (!params->across.size && axes->rank > 1 && axes->at[0].size < PD_MIN(axes->at[1].size, SHORT_LINE)) {
        pd_walk_axis shorter = axes->at[0];
        axes->at[0] = axes->at[1];
        axes->at[1] = shorter;
    }
    params->walk.ps_each =
        params->across.size ? params->across.size * TRANSPOSE_PS : PIECE_PS + params->piece * BYTE_PS;
}

bool pd_copy_selection(pd_node *node, const pd_selection *selection)
{
    const pd_value *input = node->inputs[0];
    ptrdiff_t element = (ptrdiff_t)pd_dtype_size(input->dtype), stride = element;
    axis_list axes = {0};

    if (node->outputs[0]->count == 0)
        return true;
    for (size_t axis = selection->rank; axis-- > 0; stride *= selection->sizes[axis])
        add_axis(&axes, &(pd_walk_axis){(size_t)selection->sizes[axis], stride, {selection->strides[axis] * element}});
    node->is_view =
        node->outputs[0]->count == input->count && (axes.rank == 0 || (axes.rank == 1 && axes.at[0].in[0] == element));
    if (node->is_view)
        return true;

    copy_params *params = pd_params(node, sizeof *params);
    if (!params)
        return false;
    params->walk = (pd_walk){copy_line, 1, selection->first * (size_t)element};
    params->piece = (size_t)element;
    params->transpose = node->kernels->transpose;
    choose_copy(params, &axes);
    node->kernel = params->across.size ? "transpose" : "copy";
    return start_walk(node, &params->walk, &axes);
}
