/* Large memory, such as a model's weights: on huge pages, and used again where it can be.
 * The kernel takes longer to fault in and clear a page than we take to fill it.
 *
 * Threads: any may call these. */
#ifndef PD_BULK_H
#define PD_BULK_H

#include "common/util.h"

#define PD_HUGE_PAGE (2 * PD_MIB)

/* NULL if memory has run out. From PD_HUGE_PAGE on, it is aligned to one. */
void *pd_bulk_reserve(size_t size);

/* The same with its pages already there, for memory that is about to be written whole. */
void *pd_bulk_alloc(size_t size);

/* For those two, with the size that was asked for. */
void pd_bulk_release(void *memory, size_t size);

/* As pd_bulk_alloc(), but for realloc() and free(). It leaves the spares alone. */
void *pd_bulk_malloc(size_t size);

/* From now on, a huge block that is released becomes a spare for the next of its size. `on_spare` is told of each, and
 * must see that pd_bulk_free_spares() follows some time later. NULL ends this. */
void pd_bulk_keep_spares(void (*on_spare)(void *context), void *context);

void pd_bulk_free_spares(void);

#endif
