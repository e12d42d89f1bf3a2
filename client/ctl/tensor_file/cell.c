#include "client/ctl/tensor_file/cell.h"

#include <ctype.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"
#define NO_BREAK_SPACE "\u00A0"

enum { SHORTEST_WORD = 3, NOT_UTF8 = 0xFFFD }; /* the second is likely an accented letter */

static bool marks_missing_value(const char *text)
{
    static const char *const marks[] = {"NA", "N/A", "<NA>", "null", "None", "-", "?", "#N/A"};

    for (size_t i = 0; i < PD_COUNT(marks); i++)
        if (strcasecmp(text, marks[i]) == 0)
            return true;
    return *text == '#' && strpbrk(text, "!?") && !strchr(text, ' '); /* a spreadsheet's error, such as #DIV/0! */
}

/* Whether a digit comes before any letter, follows a parenthesis, or has a decimal point and another after it. */
static bool holds_number(const char *text, size_t *letters)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    bool has_number = false;

    for (ucs4_t character, previous = 0; at < end; previous = character) {
        at += u8_mbtouc(&character, at, (size_t)(end - at));
        *letters += uc_is_general_category(character, UC_LETTER) || character == NOT_UTF8;
        has_number |=
            uc_decimal_value(character) >= 0 && (!*letters || previous == '(' || (*at == '.' && isdigit(at[1])));
    }
    return has_number;
}

/* A first row of bad data must not pass for a header. */
static pd_cell describe_words(const char *text)
{
    const bool is_grouped = !text[strspn(text, DIGITS "+-.,' ")] && strpbrk(text, ",' ");
    size_t letters = 0;

    if (marks_missing_value(text))
        return (pd_cell){PD_CELL_BROKEN, .advice = "; write nan for a missing value"};
    if (!holds_number(text, &letters))
        return (pd_cell){PD_CELL_LABEL, .advice = ""};
    return (pd_cell){letters >= SHORTEST_WORD ? PD_CELL_DOUBTFUL : PD_CELL_BROKEN,
                     .advice = is_grouped ? "; use one delimiter, and no thousands separators" : ""};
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
        if (pd_starts_with(from, MINUS_SIGN)) {
            from += strlen(MINUS_SIGN);
            *to++ = '-';
        } else if (pd_starts_with(from, NO_BREAK_SPACE)) {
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
