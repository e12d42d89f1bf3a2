/* Walks tensors whose elements lie at regular strides: broadcasting, slicing and transposing. */
#ifndef PD_STRIDED_H
#define PD_STRIDED_H

#include "engine/op.h"

enum {
    PD_WALK_INPUTS = 3,
    PD_WALK_AXES = 2 * PD_MAX_RANK, /* Tile has two for each of its input's */
};

typedef struct {
    size_t size;
    ptrdiff_t out, in[PD_WALK_INPUTS]; /* strides, in bytes */
} pd_walk_axis;

/* Elements along one axis. */
typedef struct {
    uint8_t *out;
    const uint8_t *in[PD_WALK_INPUTS];
    size_t count;
    const pd_walk_axis *axis;
} pd_line;

typedef struct pd_walk pd_walk;
typedef bool pd_line_function(const pd_walk *walk, const pd_line *line, pd_error *err);

/* Visits `count` lines, which follow one another along `outer`. */
typedef void pd_lines_function(const pd_walk *walk, const pd_line *first, const pd_walk_axis *outer, size_t count);

/* The first member of a step's params. The step's inputs 0 to input_count - 1 are walked along with its output. */
struct pd_walk {
    pd_line_function *visit;
    size_t input_count;
    size_t first_offset; /* of input 0's first element, in bytes */
    size_t ps_each;      /* rough picoseconds for an element */
    size_t rank;
    const pd_walk_axis *axes; /* the innermost first; after the last comes that of the samples */
    bool spans_samples;       /* one line runs through all the samples */

    /* See pd_walk_short_lines. */
    pd_lines_function *visit_lines;
    size_t lines_at_once;
};

/* Makes the node a walk over its output, which is defined, with the inputs broadcast to it. */
bool pd_walk_broadcast(pd_node *node, pd_walk *walk, size_t input_count, pd_line_function *visit, size_t ps_each);

/* If the walk's lines are short, has it visit up to `elements` at once. */
void pd_walk_short_lines(pd_walk *walk, pd_lines_function *visit_lines, size_t elements);

/* Where the elements of an output, in order, lie in an input. Strides and `first` count elements. */
typedef struct {
    size_t rank, first;
    int64_t sizes[PD_WALK_AXES], strides[PD_WALK_AXES];
} pd_selection;

/* Selects all of a tensor, for the caller to narrow or reorder. */
pd_selection pd_select_all(const pd_shape *shape);

/* Makes the node copy these elements of input 0 to output 0, which is defined; or a view, if that is the same. */
bool pd_copy_selection(pd_node *node, const pd_selection *selection);

#endif
