/* Memory that is handed out piece by piece and released all at once.
 *
 * Threads: an arena belongs to one thread at a time. */
#ifndef PD_ARENA_H
#define PD_ARENA_H

#include "common/error.h"

typedef struct pd_arena_block pd_arena_block;

/* Starts as {0}, or as {.limit = BYTES} to bound what untrusted input can take. */
typedef struct {
    size_t limit; /* 0 for none */
    size_t total; /* bytes handed out */
    pd_arena_block *blocks;
} pd_arena;

/* Fails as taking `size` bytes more would, for the limit's sake. */
bool pd_arena_check_room(const pd_arena *arena, size_t size, pd_error *err);

/* Zeroed room for `count` elements; aligned to a cache line if it is at least that large. */
void *pd_arena_alloc(pd_arena *arena, size_t count, size_t size, pd_error *err);

/* The same, but not zeroed: for what is about to be written whole. */
void *pd_arena_take(pd_arena *arena, size_t bytes, pd_error *err);

/* A copy of `size` bytes, followed by a NUL. */
void *pd_arena_copy(pd_arena *arena, const void *data, size_t size, pd_error *err);

char *pd_arena_printf(pd_arena *arena, pd_error *err, const char *format, ...) PD_PRINTF(3);

/* Leaves the arena empty and usable. */
void pd_arena_free(pd_arena *arena);

#endif
