/* A fuzzer's input as a file, and as Windows would have saved it. */
#ifndef PD_FUZZ_SAVED_AS_H
#define PD_FUZZ_SAVED_AS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unistr.h>

#include "common/text.h"
#include "tests/fuzz/require.h"

/* The path of a file in memory, which has these bytes until the next call. */
static inline const char *as_file(const void *data, size_t size)
{
    static char path[32];
    static int fd = -1;

    if (fd < 0) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    if (pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0)
        abort();
    return path;
}

/* UTF-16 with a byte-order mark and CRLF, for the caller to free; empty unless the input is plain Unix text. */
static inline pd_bytes as_on_windows(const uint8_t *data, size_t size)
{
    if (!pd_text_is_valid(data, size) || memchr(data, '\r', size) || memmem(data, size, "\uFEFF", 3))
        return (pd_bytes){0};

    uint16_t *units = calloc(2 * size + 1, sizeof *units), *end = units;
    require(units);
    *end++ = 0xFEFF;
    for (ucs4_t character; size > 0;) {
        const int length = u8_mbtouc(&character, data, size);

        if (character == '\n')
            *end++ = '\r';
        end += u16_uctomb(end, character, 2);
        data += length;
        size -= (size_t)length;
    }
    return (pd_bytes){(uint8_t *)units, (size_t)(end - units) * sizeof *units};
}

#endif
