/* Small helpers that C lacks. */
#ifndef PD_UTIL_H
#define PD_UTIL_H

#include <stddef.h>
#include <stdint.h>

#define PD_COUNT(array) (sizeof(array) / sizeof *(array))
#define PD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PD_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PD_KIB ((size_t)1 << 10)
#define PD_MIB ((size_t)1 << 20)
#define PD_GIB ((size_t)1 << 30)

enum { PD_CACHE_LINE = 64 };

/* Whoever hands one out says who owns it. */
typedef struct {
    uint8_t *data;
    size_t size;
} pd_bytes;

static inline size_t pd_divide_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static inline size_t pd_round_up(size_t value, size_t unit)
{
    return pd_divide_up(value, unit) * unit;
}

/* The bytes need not exist. Unless it is inlined early, GCC finds that it has no effect, and drops it. */
__attribute__((always_inline)) static inline void pd_prefetch(const void *start, size_t size)
{
    for (size_t at = 0; at < size; at += PD_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + at)); // NOLINT(performance-no-int-to-ptr)
}

#endif
