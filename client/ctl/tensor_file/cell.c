#include "client/ctl/tensor_file/cell.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"

static bool read_integer(const char *text, pd_number *number)
{
    char *end;

    errno = 0;
    if (*text == '-')
        *number = (pd_number){PD_INT64, .integer = strtoll(text, &end, 10)};
    else
        *number = (pd_number){PD_UINT64, .natural = strtoull(text, &end, 10)};
    return errno == 0 && *end == '\0';
}

static bool read_real(const char *text, pd_number *number)
{
    char *end;

    errno = 0;
    *number = (pd_number){PD_FLOAT64, .real = strtod(text, &end)};
    return *end == '\0' && !(errno == ERANGE && isinf(number->real));
}

static bool read_truth(const char *text, pd_number *number)
{
    *number = (pd_number){PD_INT64, .integer = strcasecmp(text, "true") == 0};
    return number->integer || strcasecmp(text, "false") == 0;
}

/* A first row of such cells is bad data, which must not pass for a header. */
static bool is_meant_as_number(const char *text)
{
    static const char *const missing[] = {"NA", "N/A", "<NA>", "null", "None", "-", "?", "#N/A"};
    const char *start = text + strspn(text, "+-.,'($ ");

    for (size_t i = 0; i < PD_COUNT(missing); i++)
        if (strcasecmp(text, missing[i]) == 0)
            return true;
    if (*text == '#' && strpbrk(text, "!?") && !strchr(text, ' ')) /* a spreadsheet's error, such as #DIV/0! */
        return true;
    return isdigit((unsigned char)*start) || strncmp(start, MINUS_SIGN, strlen(MINUS_SIGN)) == 0;
}

static bool could_be_grouped(const char *text, const char *mark)
{
    const char *digits = text + strspn(text, "+-");

    return *digits != '0' && mark > digits && mark - digits <= 3 && strspn(mark + 1, DIGITS) == 3 && !mark[4];
}

pd_cell pd_cell_read(char *text)
{
    char *mark = strpbrk(text, ".,");
    pd_cell cell = {.kind = PD_CELL_NUMBER};
    bool is_number;

    if (mark) {
        cell.decimal_mark = *mark;
        cell.could_be_grouped = could_be_grouped(text, mark);
        *mark = '.';
        is_number = read_real(text, &cell.number);
        *mark = cell.decimal_mark;
    } else {
        is_number = read_integer(text, &cell.number) || read_real(text, &cell.number) || read_truth(text, &cell.number);
    }
    if (!is_number)
        cell.kind = is_meant_as_number(text) ? PD_CELL_BROKEN : PD_CELL_LABEL;
    return cell;
}
