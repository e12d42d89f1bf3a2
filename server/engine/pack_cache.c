#include "engine/pack_cache.h"

#include <uthash.h>

#include "common/bulk.h"
#include "engine/fingerprint.h"

/* Constants that depend on a request's shapes are packed too, and must not pile up for ever. */
enum { MOST_GROWTH = 8 };

/* Weights that fill much of the L2 cache stay in it only if their pages are
 * physically contiguous; scattered ones crowd some of its sets. */
#define HUGE_PAGES_FROM (384 * PD_KIB)

typedef struct pd_packed {
    uint64_t key;
    void *data;
    UT_hash_handle hh;
} pd_packed;

typedef struct pd_huge_block {
    struct pd_huge_block *next;
    uint8_t *data;
    size_t size, used;
} pd_huge_block;

static bool add_block(pd_pack_cache *cache, size_t size)
{
    pd_error ignored;
    pd_huge_block *block = pd_arena_alloc(&cache->small, 1, sizeof *block, &ignored);
    uint8_t *data = block ? pd_bulk_reserve(size) : NULL;

    if (!data)
        return false;
    *block = (pd_huge_block){cache->blocks, data, size};
    cache->blocks = block;
    return true;
}

static void *allocate(pd_pack_cache *cache, size_t size)
{
    pd_error ignored;

    if (cache->weights_size < HUGE_PAGES_FROM)
        return pd_arena_take(&cache->small, size, &ignored);
    if ((!cache->blocks || cache->blocks->size - cache->blocks->used < size) &&
        !add_block(cache, pd_round_up(PD_MAX(size, cache->weights_size), PD_HUGE_PAGE)))
        return NULL;
    cache->blocks->used += size;
    return cache->blocks->data + cache->blocks->used - size;
}

void *pd_pack_cache_get(pd_pack_cache *cache, uint64_t key, size_t size, bool *is_new)
{
    size_t limit = cache->limit ? cache->limit : SIZE_MAX;
    pd_packed *packed;
    pd_error ignored;

    key = pd_mix(key, size);
    size = pd_round_up(size, PD_CACHE_LINE);
    HASH_FIND(hh, cache->entries, &key, sizeof key, packed);
    *is_new = !packed;
    if (packed)
        return packed->data;
    if (cache->size + size > PD_MIN(MOST_GROWTH * cache->weights_size + PD_MIB, limit))
        return NULL;

    packed = pd_arena_alloc(&cache->small, 1, sizeof *packed, &ignored);
    void *data = packed ? allocate(cache, size) : NULL;
    if (!data)
        return NULL;
    *packed = (pd_packed){.key = key, .data = data};
    cache->size += size;
    HASH_ADD(hh, cache->entries, key, sizeof key, packed); /* if this fails, the data is just not shared */
    return data;
}

void pd_pack_cache_free(pd_pack_cache *cache)
{
    HASH_CLEAR(hh, cache->entries);
    for (const pd_huge_block *block = cache->blocks; block; block = block->next)
        pd_bulk_release(block->data, block->size);
    pd_arena_free(&cache->small);
}
