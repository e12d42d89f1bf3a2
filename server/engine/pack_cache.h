/* The packed weights of a network, which its plans share.
 *
 * Threads: only the thread that compiles adds to it, and what is there never moves. */
#ifndef PD_PACK_CACHE_H
#define PD_PACK_CACHE_H

#include "common/arena.h"
#include "common/util.h"

/* Starts with its first two fields set. */
typedef struct {
    size_t weights_size; /* of the network, before packing */
    size_t limit;        /* 0 for none */
    size_t size;         /* of the data */
    pd_arena small;      /* the entries, and a small network's data */
    struct pd_packed *entries;
    struct pd_huge_block *blocks;
} pd_pack_cache;

/* Finds the data known by `key`, or adds room for it and sets *is_new.
 * NULL if the cache is full: the caller then keeps its own. */
void *pd_pack_cache_get(pd_pack_cache *cache, uint64_t key, size_t size, bool *is_new);

void pd_pack_cache_free(pd_pack_cache *cache);

#endif
