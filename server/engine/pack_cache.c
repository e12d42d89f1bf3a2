#include "engine/pack_cache.h"

#include <sys/mman.h>
#include <uthash.h>

#include "engine/fingerprint.h"

/* Constants that depend on a request's shapes are packed too, and must not pile up for ever. */
enum { MOST_GROWTH = 8 };

/* Weights that fill much of the L2 cache stay in it only if their pages are
 * physically contiguous; scattered ones crowd some of its sets. */
#define HUGE_PAGE (2 * PD_MIB)
#define HUGE_PAGES_FROM (384 * PD_KIB)

typedef struct pd_packed {
    uint64_t key;
    void *data;
    UT_hash_handle hh;
} pd_packed;

typedef struct pd_huge_block {
    struct pd_huge_block *next;
    void *mapping;
    size_t mapped_size;
    uint8_t *free;
    size_t free_size;
} pd_huge_block;

static bool add_block(pd_pack_cache *cache, size_t size)
{
    pd_error ignored;
    pd_huge_block *block = pd_arena_alloc(&cache->small, 1, sizeof *block, &ignored);
    void *mapping =
        block ? mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;

    if (mapping == MAP_FAILED)
        return false;

    uint8_t *start = (uint8_t *)mapping + -(uintptr_t)mapping % HUGE_PAGE;
    madvise(start, size, MADV_HUGEPAGE); /* without them, it is only slower */
    *block = (pd_huge_block){cache->blocks, mapping, size + HUGE_PAGE, start, size};
    cache->blocks = block;
    return true;
}

static void *allocate(pd_pack_cache *cache, size_t size)
{
    pd_error ignored;

    if (cache->weights_size < HUGE_PAGES_FROM)
        return pd_arena_alloc(&cache->small, size, 1, &ignored);
    if ((!cache->blocks || cache->blocks->free_size < size) &&
        !add_block(cache, pd_round_up(PD_MAX(size, cache->weights_size), HUGE_PAGE)))
        return NULL;
    cache->blocks->free += size;
    cache->blocks->free_size -= size;
    return cache->blocks->free - size;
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
        munmap(block->mapping, block->mapped_size);
    pd_arena_free(&cache->small);
}
