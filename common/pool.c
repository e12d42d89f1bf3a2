#include "common/pool.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#define SLAB_BLOCK_MAX (128 * PD_KIB)
#define SLOW_TO_FREE (256 * PD_KIB)
#define SPARE_MAX (256 * PD_MIB)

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

void *pd_pool_take(pd_pool *pool, size_t size)
{
    if (size >= (size_t)1 << (PD_POOL_CLASSES - 2))
        return NULL;

    size_t last_byte = (size + sizeof(pd_pool_header) - 1) | (((size_t)1 << PD_POOL_SMALLEST_CLASS) - 1);
    unsigned size_class = 64 - (unsigned)__builtin_clzl(last_byte);
    pd_pool_header *header = pool->spare[size_class];

    if (header) {
        pool->spare[size_class] = header->next_spare;
        pool->spare_bytes -= header->is_from_slab ? 0 : (size_t)1 << size_class;
    } else if (!(header = make_block(pool, size_class))) {
        return NULL;
    }
    header->references = 1;
    header->is_unwanted = false;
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

void pd_pool_release(pd_pool *pool, void *block)
{
    if (!block || --pd_pool_header_of(block)->references > 0)
        return;

    pd_pool_header *header = pd_pool_header_of(block);
    size_t size = pd_pool_footprint(block);

    pool->in_use -= size;
    if (!header->is_from_slab && pool->spare_bytes + size > SPARE_MAX) {
        give_back(pool, header);
        return;
    }
    ASAN_POISON_MEMORY_REGION(block, payload_of(header));
    pool->spare_bytes += header->is_from_slab ? 0 : size;
    header->next_spare = pool->spare[header->size_class];
    pool->spare[header->size_class] = header;
}

static void sweep(pd_pool *pool, size_t size_class, bool spares_wanted)
{
    for (pd_pool_header **link = &pool->spare[size_class]; *link;) {
        pd_pool_header *header = *link;
        if (header->is_from_slab || (spares_wanted && !header->is_unwanted)) {
            header->is_unwanted = true;
            link = &header->next_spare;
        } else {
            *link = header->next_spare;
            pool->spare_bytes -= (size_t)1 << size_class;
            give_back(pool, header);
        }
    }
}

void pd_pool_trim(pd_pool *pool)
{
    for (size_t size_class = 0; size_class < PD_POOL_CLASSES; size_class++)
        sweep(pool, size_class, false);
}

void pd_pool_age(pd_pool *pool)
{
    for (size_t size_class = 0; size_class < PD_POOL_CLASSES; size_class++)
        if ((size_t)1 << size_class > SLOW_TO_FREE)
            sweep(pool, size_class, true);
}
