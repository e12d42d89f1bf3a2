/* Checks and prints text that strangers wrote. It is UTF-8, whatever the locale.
 *
 * A character is printable unless it is a control character, or reorders the text around it.
 *
 * Threads: any. Only pd_text_decode() allocates. */
#ifndef PD_TEXT_H
#define PD_TEXT_H

#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

/* What follows the prefix; NULL if the text does not start with it. */
static inline const char *pd_text_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline bool pd_starts_with(const char *text, const char *prefix)
{
    return pd_text_after(text, prefix) != NULL;
}

static inline bool pd_begins_with(pd_bytes file, const char *signature)
{
    return file.size >= strlen(signature) && memcmp(file.data, signature, strlen(signature)) == 0;
}

/* The size of UTF-8's byte-order mark if the bytes start with it, and else 0. */
static inline size_t pd_text_mark_size(const void *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* Whether the bytes are UTF-8 without a NUL. */
bool pd_text_is_valid(const void *bytes, size_t size);

/* The length of the part before the first character that is not printable, or the first byte that is not UTF-8. */
size_t pd_text_printable_length(const char *text);

/* Replaces each of those with question marks. */
void pd_text_make_printable(char *text);

/* Writes each of those as \xNN. Returns the columns taken; with no stream, only that. */
size_t pd_text_print(FILE *stream, const char *text);

/* Turns what pd_file_read() gave into a string, in place: drops a byte-order mark, and converts the UTF-16 that one
 * announces. Refuses a NUL. The caller frees file->data either way. */
bool pd_text_decode(pd_bytes *file, pd_error *err);

#endif
