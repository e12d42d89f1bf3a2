/* A worker's allocator: counted blocks that are recycled by size, so that
 * steady traffic never reaches malloc. Small blocks are cut from a slab that
 * the worker has prefaulted; larger ones come from malloc the first time.
 *
 * Threads: a pool and its blocks' counts belong to one thread. */
#ifndef PD_POOL_H
#define PD_POOL_H

#include <stdalign.h>
#include <stdbool.h>

#include "common/util.h"

enum { PD_POOL_CLASSES = 40, PD_POOL_SMALLEST_CLASS = 8 };

typedef struct pd_pool_header {
    alignas(max_align_t) struct pd_pool_header *next_spare;
    uint32_t references;
    uint8_t size_class; /* the block takes 1 << size_class bytes, this header included */
    bool is_from_slab;
} pd_pool_header;

/* The spare blocks of one size that came from malloc. */
typedef struct {
    pd_pool_header *first;
    size_t count;
    size_t unwanted; /* the lowest count since the last pd_pool_age() */
} pd_pool_shelf;

/* Starts with only its first three members set. */
typedef struct {
    pd_bytes slab;

    /* Frees a large block, which takes long enough to be worth doing on another thread. */
    void (*discard)(void *memory, void *context);
    void *context;

    size_t in_use;                              /* bytes */
    size_t spare_bytes;                         /* from malloc and not in use */
    pd_pool_header *from_slab[PD_POOL_CLASSES]; /* spare, and taken first, so that the others can age */
    pd_pool_shelf from_malloc[PD_POOL_CLASSES];
} pd_pool;

/* A block with one reference; NULL if memory has run out. */
void *pd_pool_take(pd_pool *pool, size_t size);

/* Drops a reference. Accepts NULL. */
void pd_pool_release(pd_pool *pool, void *block);

/* Returns to the system what is spare and came from malloc. */
void pd_pool_trim(pd_pool *pool);

/* The same for a busy worker: only as many as it could have done without since the last call. True if it freed any. */
bool pd_pool_age(pd_pool *pool);

static inline pd_pool_header *pd_pool_header_of(void *block)
{
    return (pd_pool_header *)block - 1;
}

static inline void *pd_pool_retain(void *block)
{
    pd_pool_header_of(block)->references++;
    return block;
}

static inline bool pd_pool_is_shared(void *block)
{
    return pd_pool_header_of(block)->references > 1;
}

/* The memory that a block takes. */
static inline size_t pd_pool_footprint(void *block)
{
    return (size_t)1 << pd_pool_header_of(block)->size_class;
}

#endif
