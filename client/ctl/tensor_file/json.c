/* A number, or nested lists of numbers. As in Python, NaN, Infinity, true and false count as numbers, and a list
 * may end in a comma.
 *
 * They go straight into the tensor: json-c's tree would take 60 times the text's memory, and clamps large integers. */
#include <ctype.h>
#include <string.h>

#include "client/ctl/tensor_file/formats.h"

typedef struct {
    const char *at; /* after a failure, what is at fault */
    pd_elements *elements;
    pd_shape *shape; /* the first list at each depth sets the length of all the others */
    bool has_rank;   /* a number or the end of a list has been reached */
    pd_error *err;
} reader;

static bool read_value(reader *r, size_t depth);

static char peek(reader *r)
{
    while (*r->at == ' ' || *r->at == '\n' || *r->at == '\r' || *r->at == '\t')
        r->at++;
    return *r->at;
}

static bool fail_expecting(const reader *r, const char *expected)
{
    const char *at = r->at;
    const size_t length = PD_MAX(strcspn(at, ",[] \t\r\n"), 1);

    if (!*at)
        return pd_fail(r->err, PD_BAD_INPUT, "the JSON is cut short; expected %s", expected);
    if (strchr("{[\"'", *at))
        return pd_fail(r->err, PD_BAD_INPUT, "found %s, expected %s",
                       *at == '{'   ? "an object"
                       : *at == '[' ? "a list"
                                    : "a string",
                       expected);
    return pd_fail(r->err, PD_BAD_INPUT, "found \"%.*s\", expected %s", (int)PD_MIN(length, 40), at, expected);
}

static bool read_number(reader *r)
{
    const char *digits = r->at + (*r->at == '-');
    pd_number number;
    const char *end = pd_number_parse(r->at, &number);

    if (!end || (*end != ',' && !strchr("] \t\r\n", *end)))
        return fail_expecting(r, isdigit((unsigned char)*digits) && !end ? "a number that fits 64 bits" : "a number");
    if (digits[0] == '0' && isdigit((unsigned char)digits[1])) /* the rest of 1,000 or of 0,05 */
        return fail_expecting(r, "no leading zero; use decimal points, and no thousands separators");
    if (!pd_elements_add(r->elements, number, r->err))
        return false;
    r->at = end;
    return true;
}

static bool read_list(reader *r, size_t depth)
{
    const char *start = r->at++;
    int64_t *expected = &r->shape->dims[depth], length = 0;

    for (; peek(r) != ']'; length++) {
        if (!read_value(r, depth + 1))
            return false;
        if (peek(r) == ',')
            r->at++;
        else if (*r->at != ']')
            return fail_expecting(r, "a comma or a closing bracket");
    }
    r->has_rank = true;
    if (*expected != PD_FREE && *expected != length) {
        r->at = start;
        return pd_fail(r->err, PD_BAD_INPUT, "found a list of %zu, expected a list of %zu, like the first",
                       (size_t)length, (size_t)*expected);
    }
    *expected = length;
    r->at++;
    return true;
}

static bool read_value(reader *r, size_t depth)
{
    const bool is_list = peek(r) == '[';

    if (is_list && !r->has_rank) {
        if (depth == PD_MAX_RANK)
            return pd_fail(r->err, PD_BAD_INPUT, "its lists nest deeper than the limit of %d", PD_MAX_RANK);
        r->shape->dims[r->shape->rank++] = PD_FREE;
    }
    r->has_rank |= !is_list;
    if (depth == r->shape->rank)
        return read_number(r);
    return is_list ? read_list(r, depth) : fail_expecting(r, "a list, like the first");
}

static void add_position(const char *text, const char *at, pd_error *err)
{
    size_t line = 1, column = 1;

    for (; text < at; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + 1;
    }
    pd_error_prefix(err, "line %zu, column %zu", line, column);
}

bool pd_json_parse(const char *text, pd_elements *elements, pd_shape *shape, pd_error *err)
{
    reader r = {text, elements, shape, .err = err};

    *shape = (pd_shape){0};
    if (read_value(&r, 0) && (!peek(&r) || fail_expecting(&r, "the end; put all the rows in one list")))
        return true;
    add_position(text, r.at, err);
    return false;
}
