/* A tensor's elements as a JSON list, read and written a slice at a time. */
#ifndef PD_HTTP_ELEMENTS_H
#define PD_HTTP_ELEMENTS_H

#include "common/number.h"

enum { PD_ELEMENT_TEXT_MAX = PD_NUMBER_TEXT_MAX + 1 };

typedef struct {
    const char *at;
    uint8_t *to;
    pd_dtype dtype;
    pd_shape nesting; /* the tensor's shape, or for a flat list only its count */
    bool is_flat, follows_value;
    size_t depth, count;
    int64_t lengths[PD_MAX_RANK]; /* so far, of the lists that are open */
} pd_list_reader;

/* `list` starts at its bracket, and is flat or nested as `shape`. A NUL must follow it, at any distance. */
void pd_list_reader_init(pd_list_reader *reader, const char *list, pd_dtype dtype, const pd_shape *shape, uint8_t *to);

/* Reads until the list ends or it has taken `*budget` bytes, which it counts down. */
bool pd_list_read(pd_list_reader *reader, size_t *budget, pd_error *err);

static inline bool pd_list_is_read(const pd_list_reader *reader)
{
    return reader->depth == 0;
}

/* Writes elements `first` to `end` of a flat list, with their commas, and returns the end of the text.
 * JSON has no NaN or infinity, so those become strings. */
char *pd_list_write(char *to, const uint8_t *elements, pd_dtype dtype, size_t first, size_t end);

#endif
