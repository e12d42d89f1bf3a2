/* Fingerprints, and uthash set up so that a failed allocation is an error, not an exit. */
#ifndef PD_HASH_H
#define PD_HASH_H

#include <stdint.h>
#include <string.h>

#include "common/util.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* After HASH_ADD: whether there was memory for it. */
#define PD_HASH_ADDED(entry) ((entry)->hh.tbl != NULL)

/* SplitMix64's finaliser, over a state that depends on the order of the words. */
static inline uint64_t pd_hash(uint64_t hash, uint64_t word)
{
    uint64_t z = hash * 0xd6e8feb86659fd93 + word + 0x9e3779b97f4a7c15;

    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

static inline uint64_t pd_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    hash = pd_hash(hash, size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)data + at, PD_MIN(sizeof word, size - at));
        hash = pd_hash(hash, word);
    }
    return hash;
}

static inline uint64_t pd_hash_text(uint64_t hash, const char *text)
{
    return pd_hash_bytes(hash, text, strlen(text));
}

#endif
