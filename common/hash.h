/* A 64-bit hash for telling things apart. It is no defence against an attacker. */
#ifndef PD_HASH_H
#define PD_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Chain calls by passing one's result as the next one's seed. */
static inline uint64_t pd_hash(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

#endif
