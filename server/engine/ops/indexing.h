/* What gathering and scattering share: indices become checked places, and slices are read or written there.
 *
 * Constant indices fold, so they are checked once, at load. Like pd_emit, each
 * function accepts the NULL of an earlier failure and gives NULL. */
#ifndef PD_INDEXING_H
#define PD_INDEXING_H

#include <string.h>

#include "engine/op.h"

/* These give the int64 places of indices, as a list. A place counts the slices of a tensor's
 * first axes, in row-major order. An index out of range fails the run. */

/* Single indices into one axis. */
pd_value *pd_locate_on_axis(pd_node *node, pd_value *indices, int64_t size, bool wraps);

/* As in GatherElements: each index replaces its own coordinate on `axis`. `data` has at least the indices' rank. */
pd_value *pd_locate_elements(pd_node *node, pd_value *indices, const pd_shape *data, size_t axis, bool wraps);

/* As in GatherND. Refuses indices that do not suit `data`; *result is the shape of what they address. */
pd_value *pd_locate_tuples(pd_node *node, pd_value *indices, const pd_shape *data, size_t batch_axes, pd_shape *result);

/* The axes on which an input of indices would not grow with the batch, and so would reach the first row only. */
unsigned pd_axes_without_batch(const pd_node *node, size_t input);

/* Whether these checked tuples are how x[:, i] is exported for a fixed batch of 1: constants that start with row 0. */
bool pd_tuples_spell_out_batch(const pd_node *node, size_t input);

/* Sees x as [outer, places, slice], its places being axes [from, to), and gives [outer, places->count, slice]. */
pd_value *pd_take(pd_node *node, pd_value *x, size_t from, size_t to, pd_value *places);

/* A call to memcpy costs more than a small slice does, so callers pass a constant size where they can. */
#define PD_FOR_SLICE_SIZE(size, function, ...)  \
    ((size) == 4    ? function(__VA_ARGS__, 4)  \
     : (size) == 8  ? function(__VA_ARGS__, 8)  \
     : (size) == 1  ? function(__VA_ARGS__, 1)  \
     : (size) == 12 ? function(__VA_ARGS__, 12) \
     : (size) == 16 ? function(__VA_ARGS__, 16) \
     : (size) == 32 ? function(__VA_ARGS__, 32) \
     : (size) == 64 ? function(__VA_ARGS__, 64) \
                    : function(__VA_ARGS__, size))

#endif
