#include "client/ctl/tensor_file/cell.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"
#define NO_BREAK_SPACE "\u00A0"

static bool marks_missing_value(const char *text)
{
    static const char *const marks[] = {"NA", "N/A", "<NA>", "null", "None", "-", "?", "#N/A"};

    for (size_t i = 0; i < PD_COUNT(marks); i++)
        if (strcasecmp(text, marks[i]) == 0)
            return true;
    return *text == '#' && strpbrk(text, "!?") && !strchr(text, ' '); /* a spreadsheet's error, such as #DIV/0! */
}

/* A first row of broken cells is bad data, which must not pass for a header. */
static pd_cell describe_words(const char *text)
{
    if (marks_missing_value(text))
        return (pd_cell){PD_CELL_BROKEN, .advice = "; write nan for a missing value"};
    if (!isdigit((unsigned char)text[strspn(text, "+-.,'($ ")]))
        return (pd_cell){PD_CELL_LABEL, .advice = ""};

    const bool is_grouped = !text[strspn(text, DIGITS "+-.,' ")] && strpbrk(text, ",' ");
    return (pd_cell){PD_CELL_BROKEN, .advice = is_grouped ? "; use one delimiter, and no thousands separators" : ""};
}

static bool could_be_grouped(const char *text, const char *mark, const char *end)
{
    const char *digits = text + (*text == '-' || *text == '+');

    return end - mark == 4 && mark > digits && mark - digits <= 3 && *digits != '0' && strspn(mark + 1, DIGITS) == 3;
}

/* Word processors and web pages have a minus sign of their own, and spaces that do not break. */
static char *make_plain(char *text)
{
    char *to = text;

    for (const char *from = text; *from;) {
        if (strncmp(from, MINUS_SIGN, strlen(MINUS_SIGN)) == 0) {
            from += strlen(MINUS_SIGN);
            *to++ = '-';
        } else if (strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
            from += strlen(NO_BREAK_SPACE);
            *to++ = ' ';
        } else {
            *to++ = *from++;
        }
    }
    while (to > text && to[-1] == ' ')
        to--;
    *to = '\0';
    return text + strspn(text, " ");
}

/* A comma ends the number, which is then read again with a point in its place. */
static bool read_number(char *text, pd_cell *cell)
{
    const char *end = pd_number_parse(text, &cell->number);
    char *mark = strchr(text, end && !*end ? '.' : ',');

    if (mark && *mark == ',') {
        *mark = '.';
        end = pd_number_parse(text, &cell->number);
        *mark = ',';
    }
    if (!end || *end)
        return false;
    cell->kind = PD_CELL_NUMBER;
    cell->decimal_mark = (char)(mark ? *mark : 0);
    cell->could_be_grouped = mark && could_be_grouped(text, mark, end);
    return true;
}

void pd_cell_read(char *text, pd_cell *cell)
{
    if (read_number(text, cell))
        return;
    text = make_plain(text);
    if (!read_number(text, cell))
        *cell = describe_words(text);
}
