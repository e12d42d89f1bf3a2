#include "common/pool.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#define SLAB_BLOCK_MAX (128 * PD_KIB)
#define SLOW_TO_FREE (256 * PD_KIB)
#define SPARE_MAX (256 * PD_MIB)

enum { AGED_AT_ONCE = 1024 }; /* of each size, since requests wait meanwhile */

static size_t payload_of(const pd_pool_header *header)
{
    return ((size_t)1 << header->size_class) - sizeof *header;
}

static pd_pool_header *make_block(pd_pool *pool, unsigned size_class)
{
    size_t size = (size_t)1 << size_class;
    bool is_from_slab = size <= PD_MIN(pool->slab.size, SLAB_BLOCK_MAX);
    pd_pool_header *header = is_from_slab ? (pd_pool_header *)pool->slab.data : malloc(size);

    if (is_from_slab)
        pool->slab = (pd_bytes){pool->slab.data + size, pool->slab.size - size};
    if (header)
        *header = (pd_pool_header){.size_class = (uint8_t)size_class, .is_from_slab = is_from_slab};
    return header;
}

static pd_pool_header *take_from_shelf(pd_pool *pool, unsigned size_class)
{
    pd_pool_shelf *shelf = &pool->from_malloc[size_class];
    pd_pool_header *header = shelf->first;

    if (header) {
        shelf->first = header->next_spare;
        pd_prefetch(shelf->first, sizeof *header);
        shelf->count--;
        shelf->unwanted = PD_MIN(shelf->unwanted, shelf->count);
        pool->spare_bytes -= (size_t)1 << size_class;
    }
    return header;
}

void *pd_pool_take(pd_pool *pool, size_t size)
{
    if (size >= (size_t)1 << (PD_POOL_CLASSES - 2))
        return NULL;

    size_t last_byte = (size + sizeof(pd_pool_header) - 1) | (((size_t)1 << PD_POOL_SMALLEST_CLASS) - 1);
    unsigned size_class = 64 - (unsigned)__builtin_clzl(last_byte);
    pd_pool_header *header = pool->from_slab[size_class];

    if (header)
        pool->from_slab[size_class] = header->next_spare;
    else if (!(header = take_from_shelf(pool, size_class)) && !(header = make_block(pool, size_class)))
        return NULL;
    header->references = 1;
    pool->in_use += (size_t)1 << size_class;
    ASAN_POISON_MEMORY_REGION(header + 1, payload_of(header));
    ASAN_UNPOISON_MEMORY_REGION(header + 1, size);
    return header + 1;
}

static void give_back(pd_pool *pool, pd_pool_header *header)
{
    ASAN_UNPOISON_MEMORY_REGION(header + 1, payload_of(header));
    if (payload_of(header) >= SLOW_TO_FREE && pool->discard)
        pool->discard(header, pool->context);
    else
        free(header);
}

static void shelve(pd_pool *pool, pd_pool_header *header)
{
    pd_pool_shelf *shelf = &pool->from_malloc[header->size_class];

    header->next_spare = shelf->first;
    shelf->first = header;
    shelf->count++;
    pool->spare_bytes += (size_t)1 << header->size_class;
}

void pd_pool_release(pd_pool *pool, void *block)
{
    if (!block || --pd_pool_header_of(block)->references > 0)
        return;

    pd_pool_header *header = pd_pool_header_of(block);
    size_t size = pd_pool_footprint(block);

    pool->in_use -= size;
    ASAN_POISON_MEMORY_REGION(block, payload_of(header));
    if (header->is_from_slab) {
        header->next_spare = pool->from_slab[header->size_class];
        pool->from_slab[header->size_class] = header;
    } else if (pool->spare_bytes + size <= SPARE_MAX) {
        shelve(pool, header);
    } else {
        give_back(pool, header);
    }
}

void pd_pool_trim(pd_pool *pool)
{
    for (unsigned size_class = 0; size_class < PD_POOL_CLASSES; size_class++)
        while (pool->from_malloc[size_class].first)
            give_back(pool, take_from_shelf(pool, size_class));
}

bool pd_pool_age(pd_pool *pool)
{
    const size_t before = pool->spare_bytes;

    for (unsigned size_class = 0; size_class < PD_POOL_CLASSES; size_class++) {
        pd_pool_shelf *shelf = &pool->from_malloc[size_class];

        for (size_t left = PD_MIN(shelf->unwanted, (size_t)AGED_AT_ONCE); left > 0; left--)
            give_back(pool, take_from_shelf(pool, size_class));
        shelf->unwanted = shelf->count;
    }
    return pool->spare_bytes < before;
}
