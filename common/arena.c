#include "common/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/bulk.h"
#include "common/util.h"

#define BLOCK_SIZE (16 * PD_KIB)

/* Left between pieces, so that the sanitizer sees one that is overrun. */
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
enum { GAP = 32 };
#else
enum { GAP = 0 };
#endif

struct pd_arena_block {
    pd_arena_block *next;
    size_t size, used;
    uint8_t *data; /* the first cache line after this struct */
};

static size_t footprint(size_t size)
{
    return sizeof(pd_arena_block) + PD_CACHE_LINE + size;
}

static pd_arena_block *add_block(pd_arena *arena, size_t needed)
{
    /* A large piece gets a block to itself, behind the one that is being filled. */
    bool is_large = needed > BLOCK_SIZE / 4;
    size_t size = is_large ? pd_round_up(needed, PD_CACHE_LINE) : BLOCK_SIZE;
    pd_arena_block **place = is_large && arena->blocks ? &arena->blocks->next : &arena->blocks;
    pd_arena_block *block = pd_bulk_alloc(footprint(size));

    if (block) {
        uint8_t *rest = (uint8_t *)(block + 1);
        *block = (pd_arena_block){.next = *place, .size = size, .data = rest + -(uintptr_t)rest % PD_CACHE_LINE};
        *place = block;
        ASAN_POISON_MEMORY_REGION(block->data, size);
    }
    return block;
}

bool pd_arena_check_room(const pd_arena *arena, size_t size, pd_error *err)
{
    const size_t limit = arena->limit ? arena->limit : SIZE_MAX / 2;

    return (arena->total <= limit && size <= limit - arena->total) ||
           pd_fail(err, PD_BAD_MODEL, "it needs more than the memory limit of %zu MiB", limit / PD_MIB);
}

void *pd_arena_take(pd_arena *arena, size_t bytes, pd_error *err)
{
    if (!pd_arena_check_room(arena, bytes, err))
        return NULL;

    pd_arena_block *block = arena->blocks;
    size_t start = block ? pd_round_up(block->used, bytes >= PD_CACHE_LINE ? PD_CACHE_LINE : alignof(max_align_t)) : 0;
    if (!block || start + bytes > block->size) {
        block = add_block(arena, bytes);
        start = 0;
    }
    if (!block) {
        pd_fail_memory(err);
        return NULL;
    }
    block->used = start + bytes + GAP;
    arena->total += bytes;
    ASAN_UNPOISON_MEMORY_REGION(block->data + start, bytes);
    return block->data + start;
}

void *pd_arena_alloc(pd_arena *arena, size_t count, size_t size, pd_error *err)
{
    size_t bytes;
    void *memory = pd_arena_take(arena, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, err);

    return memory ? memset(memory, 0, bytes) : NULL;
}

void *pd_arena_copy(pd_arena *arena, const void *data, size_t size, pd_error *err)
{
    char *copy = pd_arena_take(arena, size + 1, err);

    if (copy)
        copy[size] = '\0';
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *pd_arena_printf(pd_arena *arena, pd_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = pd_arena_alloc(arena, size, 1, err);
    if (text) {
        va_start(args, format);
        vsnprintf(text, size, format, args);
        va_end(args);
    }
    return text;
}

void pd_arena_free(pd_arena *arena)
{
    while (arena->blocks) {
        pd_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        pd_bulk_release(block, footprint(block->size));
    }
    arena->total = 0;
}
