/* The right-hand side of a product and its bias, packed for the kernel that will read it.
 *
 * Threads: a packed matrix never changes, so any number of threads may use it. */
#ifndef PD_MATRIX_H
#define PD_MATRIX_H

#include <float.h>
#include <math.h>
#include <stdint.h>

#include "kernels/kernels.h"

/* A layout fixes the order of each sum, so it follows from a layer's shape and never from the batch. */
typedef enum {
    PD_LAYOUT_PANELS,  /* [panel][depth][columns of the panel]; a lane sums one output in input order */
    PD_LAYOUT_COLUMNS, /* [column][depth], for layers too narrow to keep the vector units busy that way */
    PD_LAYOUT_BLAS,    /* [depth][column] */
} pd_layout;

enum { PD_PANEL_VECTORS = 8 };

/* Whether so many vectors, taken PD_PANEL_VECTORS at a time, leave fewer than half of that for the end. */
static inline bool pd_has_short_end(size_t vectors)
{
    return vectors > PD_PANEL_VECTORS && (vectors - 1) % PD_PANEL_VECTORS + 1 < PD_PANEL_VECTORS / 2;
}

typedef struct {
    pd_layout layout;
    size_t depth, columns;
    size_t padded_depth, padded_columns; /* to whole vectors along the axis that the lanes follow */
    size_t panel_columns;                /* the last panel may have fewer */
    const float *weights, *bias;
    bool skips_zeros; /* every weight is finite, so an input of 0 adds nothing */
} pd_matrix;

/* What is known about the left-hand sides. */
typedef struct {
    size_t rows;      /* in one sample */
    bool is_gathered; /* a row's elements are not side by side */
    bool needs_blas;
} pd_matrix_use;

/* Element (k, column) is at[k * depth_step + column * column_step]. */
typedef struct {
    const float *at;
    size_t depth_step, column_step;
    const float *bias; /* may be NULL */
} pd_matrix_source;

/* Chooses the layout. The result has no data yet. */
pd_matrix pd_matrix_plan(const pd_kernels *kernels, size_t depth, size_t columns, pd_matrix_use use);

/* The bytes of its packed form, a multiple of the cache line. */
size_t pd_matrix_size(const pd_matrix *matrix);

/* Differs between any two plans for one shape that pack differently. */
uint64_t pd_matrix_format(const pd_matrix *matrix);

/* Writes the packed form to `memory`, which is aligned to a cache line. */
void pd_matrix_pack(const pd_kernels *kernels, const pd_matrix *matrix, void *memory, const pd_matrix_source *source);

/* For a caller that writes the weights itself: all the rest of a packed form, and where they go. */
void pd_matrix_pack_bias(const pd_matrix *matrix, void *memory, const float *bias);
float *pd_matrix_weights_in(const pd_matrix *matrix, void *memory);

/* Trained weights include denormals, which are a hundred times slower on Intel and too small to matter. */
static inline float pd_flush_denormal(float weight)
{
    return fabsf(weight) < FLT_MIN ? 0 : weight;
}

/* For a packed form that will be used again and again: flushes denormals, and notes whether zeros can be skipped. */
void pd_matrix_settle(const pd_matrix *matrix, void *memory);

/* Points the matrix at a packed form, which it borrows. */
void pd_matrix_attach(pd_matrix *matrix, const void *memory);

#endif
