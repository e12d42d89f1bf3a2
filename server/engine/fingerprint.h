/* Fingerprints: hashes that are built up piece by piece, and depend on the pieces' order. */
#ifndef PD_FINGERPRINT_H
#define PD_FINGERPRINT_H

#include <string.h>

#include "common/hash.h"

static inline uint64_t pd_mix(uint64_t fingerprint, uint64_t word)
{
    const uint64_t both[] = {fingerprint, word};

    return pd_hash(both, sizeof both, 0);
}

static inline uint64_t pd_mix_bytes(uint64_t fingerprint, const void *data, size_t size)
{
    return pd_mix(fingerprint, pd_hash(data, size, 0));
}

static inline uint64_t pd_mix_text(uint64_t fingerprint, const char *text)
{
    return pd_mix_bytes(fingerprint, text, strlen(text));
}

#endif
