/* Huge pages for large packed weights. On small pages, which land anywhere in a cache indexed by physical address,
 * a matrix about as large as the L2 cache runs a tenth slower, and one of many megabytes a fifth.
 *
 * Threads: they belong to one thread at a time. */
#ifndef PD_PAGES_H
#define PD_PAGES_H

#include <stddef.h>

/* Starts as {0}. */
typedef struct {
    struct pd_region *regions;
} pd_pages;

/* Zeroed room, aligned to a cache line. NULL if the piece neither fits a page that is there nor is worth
 * a new one, or if the system refuses: the caller then takes ordinary memory. */
void *pd_pages_alloc(pd_pages *pages, size_t size);

void pd_pages_free(pd_pages *pages);

#endif
