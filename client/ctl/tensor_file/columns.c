#include "client/ctl/tensor_file/columns.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"

typedef struct {
    size_t word_length;
    const char *number; /* NULL for none */
} name_parts;

/* "obs3", "obs_3", "obs 3", "obs.3" and "obs[3]" all give "obs" and "3". */
static name_parts split(const char *name)
{
    const size_t length = strlen(name), end = length - (length > 0 && name[length - 1] == ']');
    size_t start = end;

    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;
    if (start == end)
        return (name_parts){length, NULL};
    return (name_parts){start - (start > 0 && strchr("_ .[", name[start - 1])), name + start};
}

/* The input that the first `length` bytes name, or the count of inputs. Of two that differ only in case, `own` wins. */
static size_t find_input(const char *name, size_t length, const pd_signature *signature, size_t own)
{
    size_t found = signature->input_count;

    for (size_t i = 0; i < signature->input_count && found != own; i++)
        if (strncasecmp(signature->inputs[i].name, name, length) == 0 && !signature->inputs[i].name[length])
            found = i;
    return found;
}

static void follow_numbers(pd_column_names *names, const char *name, name_parts parts)
{
    const uint64_t word = pd_hash(name, parts.word_length, 0);
    const uint64_t number = parts.number ? strtoull(parts.number, NULL, 10) : 0;

    if (names->count++ == 0) {
        names->word = word;
        names->lowest = number;
    } else if (number < names->previous && !names->first_to_fall) {
        names->first_to_fall = names->count;
    }
    names->is_mixed |= !parts.number || word != names->word;
    names->lowest = PD_MIN(names->lowest, number);
    names->highest = PD_MAX(names->highest, number);
    names->previous = number;
}

void pd_column_names_add(pd_column_names *names, const char *name, const pd_signature *signature, size_t input)
{
    const name_parts parts = split(name);
    size_t named = find_input(name, strlen(name), signature, input);

    if (named == signature->input_count)
        named = find_input(name, parts.word_length, signature, input);
    if (named != input && named < signature->input_count && !names->other_input)
        names->other_input = signature->inputs[named].name;
    follow_numbers(names, name, parts);
}

bool pd_column_names_check(const pd_column_names *names, pd_error *err)
{
    if (names->other_input)
        return pd_fail(err, PD_BAD_INPUT,
                       "it names the model's input \"%s\", which this file was not given for; give each input a file "
                       "of its own, as NAME=FILE, or delete that line",
                       names->other_input);

    /* Numbers with gaps, as in mean5, mean20, mean10, are no positions. */
    return names->is_mixed || !names->first_to_fall || names->highest - names->lowest != names->count - 1 ||
           pd_fail(err, PD_BAD_INPUT,
                   "its names are numbered out of order, from name %zu on, and columns go by position; sort the "
                   "columns, or delete that line if their order is right",
                   names->first_to_fall);
}
