#include "http/elements.h"

#include <inttypes.h>
#include <string.h>

#include "common/tensor.h"
#include "common/util.h"

#define SPACE " \t\r\n"

void pd_list_reader_init(pd_list_reader *reader, const char *list, pd_dtype dtype, const pd_shape *shape, uint8_t *to)
{
    *reader = (pd_list_reader){.at = list + 1, .to = to, .dtype = dtype, .depth = 1};
    reader->is_flat = shape->rank < 2 || reader->at[strspn(reader->at, SPACE)] != '[';
    reader->nesting = reader->is_flat ? (pd_shape){1, {(int64_t)pd_shape_count(shape)}} : *shape;
}

static bool fail_expecting(const pd_list_reader *reader, const char *expected, pd_error *err)
{
    return pd_fail(err, PD_BAD_INPUT, "found `%.20s` after %zu elements of its data, expected %s", reader->at,
                   reader->count, expected);
}

static bool fail_length(const pd_list_reader *reader, const char *more, pd_error *err)
{
    const size_t axis = reader->depth - 1;

    return pd_fail(err, PD_BAD_INPUT, "%s has %s%" PRId64 " elements, and its shape needs %" PRId64,
                   reader->is_flat ? "its data" : "a list in its data", more, reader->lengths[axis],
                   reader->nesting.dims[axis]);
}

static bool read_number(pd_list_reader *reader, pd_error *err)
{
    const bool is_quoted = *reader->at == '"';
    pd_number number;
    const char *end = pd_number_parse(reader->at + is_quoted, &number);

    if (!end || (is_quoted && *end != '"'))
        return fail_expecting(reader, "a number that a double can hold", err);
    if (!pd_number_store(reader->to + reader->count * pd_dtype_size(reader->dtype), reader->dtype, number, err))
        return false;
    reader->at = end + is_quoted;
    reader->count++;
    reader->follows_value = true;
    return true;
}

static bool read_value(pd_list_reader *reader, pd_error *err)
{
    const size_t axis = reader->depth - 1;

    if (reader->lengths[axis] == reader->nesting.dims[axis])
        return fail_length(reader, "more than ", err);
    reader->lengths[axis]++;
    if (reader->depth == reader->nesting.rank)
        return read_number(reader, err);
    if (*reader->at != '[')
        return fail_expecting(reader, "a list; the data must be flat, or nested as its shape", err);
    reader->at++;
    reader->lengths[reader->depth++] = 0;
    return true;
}

static bool read_token(pd_list_reader *reader, pd_error *err)
{
    const size_t axis = reader->depth - 1;
    const char next = *reader->at;

    if (next == ' ' || next == '\n' || next == '\r' || next == '\t') {
        reader->at++;
    } else if (next == ']' && (reader->follows_value || reader->lengths[axis] == 0)) {
        if (reader->lengths[axis] != reader->nesting.dims[axis])
            return fail_length(reader, "", err);
        reader->at++;
        reader->depth--;
        reader->follows_value = true;
    } else if (!reader->follows_value) {
        return next == ']' ? fail_expecting(reader, "a value after the comma", err) : read_value(reader, err);
    } else if (next == ',') {
        reader->at++;
        reader->follows_value = false;
    } else {
        return fail_expecting(reader, "a comma", err);
    }
    return true;
}

bool pd_list_read(pd_list_reader *reader, size_t *budget, pd_error *err)
{
    const char *start = reader->at;

    while (!pd_list_is_read(reader) && (size_t)(reader->at - start) < *budget)
        if (!read_token(reader, err))
            return false;
    *budget -= PD_MIN(*budget, (size_t)(reader->at - start));
    return true;
}

static char *quote(char *start, char *end)
{
    memmove(start + 1, start, (size_t)(end - start));
    *start = end[1] = '"';
    return end + 2;
}

char *pd_list_write(char *to, const uint8_t *elements, pd_dtype dtype, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        if (i > 0)
            *to++ = ',';

        char *start = to;
        to = pd_number_print(start, elements + i * pd_dtype_size(dtype), dtype);
        if (to[-1] > '9' && dtype != PD_BOOL)
            to = quote(start, to);
    }
    return to;
}
