/* Rows of numbers, as spreadsheets, NumPy, pandas and people write them.
 *
 * Empty rows, "# " comments and the rows of words above the numbers are
 * skipped. Any other cell that is not a number is an error, and so is a file
 * that could be read in two ways. */
#include <csv.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/tensor_file/cell.h"
#include "client/ctl/tensor_file/columns.h"
#include "client/ctl/tensor_file/formats.h"

enum { SHOWN = 40 }; /* characters of a cell in a message */

typedef struct {
    size_t column;      /* of the cell being read, from 1 */
    size_t first, last; /* the columns of the first and the last cell that is not empty; 0 for none */
    size_t numbers;
    size_t label_column; /* of the first cell that is not a number; 0 for none */
    char label[SHOWN + 1];
    const char *advice;
    size_t counted; /* how many cells read 0, 1, 2 and so on, as pandas names columns by default */
    bool has_words, has_doubtful_words, has_index, ends_in_integer;
    size_t line; /* on which it ends */
} row;

typedef struct {
    const pd_signature *signature;
    size_t input;
    pd_elements *elements;
    char delimiter;
    size_t line;
    row row, header, model; /* the current row, the last one of labels, and the first one of numbers */
    row doubtful;           /* the widest below the header that could be a title or bad data */
    pd_column_names names;  /* in the current row */
    size_t rows;
    bool is_inside_row;     /* a quoted cell may span lines */
    size_t empty_cell_line; /* the first below the header that is one empty cell; 0 for none */

    char decimal_mark; /* the first one seen */
    bool is_mark_certain;
    size_t mark_line;
    char mark_example[SHOWN + 1];

    bool has_failed;
    pd_error *err;
} reader;

/* The last line decides, since titles and headers may hold any character. */
static char find_delimiter(const char *text)
{
    const char *end = text + strlen(text), *start;

    do {
        while (end > text && isspace((unsigned char)end[-1]))
            end--;
        for (start = end; start > text && start[-1] != '\n' && start[-1] != '\r';)
            start--;
    } while (*start == '#' && start > text && (end = start));
    start += strspn(start, " \t");

    const size_t length = start < end ? (size_t)(end - start) : 0;
    if (memmem(start, length, ",\t", 2))
        return ',';
    for (const char *candidate = ";\t|, "; *candidate; candidate++)
        if (memchr(start, *candidate, length))
            return *candidate;
    return ',';
}

static bool note_decimal_mark(reader *r, const pd_cell *cell, const char *text)
{
    if (!r->decimal_mark) {
        r->decimal_mark = cell->decimal_mark;
        r->mark_line = r->line;
        snprintf(r->mark_example, sizeof r->mark_example, "%s", text);
    }
    r->is_mark_certain |= !cell->could_be_grouped;
    return cell->decimal_mark == r->decimal_mark ||
           pd_fail(r->err, PD_BAD_INPUT,
                   "\"%.*s\" and \"%s\" in line %zu have different decimal marks; use points, and "
                   "no thousands separators",
                   SHOWN, text, r->mark_example, r->mark_line);
}

static bool add_number(reader *r, const pd_cell *cell, const char *text)
{
    row *current = &r->row;

    if (r->delimiter == ',' && current->ends_in_integer && text[0] == '0' && isdigit((unsigned char)text[1]))
        return pd_fail(r->err, PD_BAD_INPUT,
                       "\"%.*s\" could be the rest of a number such as 1,000 or 0,05; use decimal points, and no "
                       "thousands separators or leading zeros",
                       SHOWN, text);
    current->ends_in_integer = !cell->decimal_mark;
    if (cell->number.dtype == PD_UINT64 && cell->number.natural == current->numbers)
        current->counted++;
    current->numbers++;
    return (!cell->decimal_mark || note_decimal_mark(r, cell, text)) &&
           pd_elements_add(r->elements, cell->number, r->err);
}

/* pandas and R leave the name of their index column empty. */
static bool is_in_index(const reader *r)
{
    return r->row.column == 1 && r->header.first == 2;
}

static bool read_cell(reader *r, char *text)
{
    row *current = &r->row;

    if (!*text)
        return true;
    if (is_in_index(r))
        return current->has_index = true;
    if (!current->first)
        current->first = current->column;
    current->last = current->column;

    pd_cell cell;
    pd_cell_read(text, &cell);
    if (cell.kind == PD_CELL_NUMBER)
        return add_number(r, &cell, text);
    if (r->rows > 0)
        return pd_fail(r->err, PD_BAD_INPUT, "\"%.*s\" is not a number%s", SHOWN, text, cell.advice);
    pd_column_names_add(&r->names, text, r->signature, r->input);
    current->has_words |= cell.kind == PD_CELL_LABEL;
    current->has_doubtful_words |= cell.kind == PD_CELL_DOUBTFUL;
    if (!current->label_column) {
        current->label_column = current->column;
        current->advice = cell.advice;
        snprintf(current->label, sizeof current->label, "%s", text);
    }
    return true;
}

static bool fail_empty(const reader *r)
{
    return pd_fail(r->err, PD_BAD_INPUT, "a cell is empty; write nan for a missing value");
}

static bool fail_label(const reader *r, const row *bad)
{
    return pd_fail(r->err, PD_BAD_INPUT, "\"%s\" in column %zu is not a number%s", bad->label, bad->label_column,
                   bad->advice);
}

/* Whether the first column is an index was guessed from the header alone. */
static bool check_index(const reader *r)
{
    if (r->row.has_index ? r->row.last <= r->header.last : r->header.numbers == 0)
        return true;
    return pd_fail(
        r->err, PD_BAD_INPUT,
        "line %zu starts with an empty cell, so the first column could be an index or data; delete that line, or "
        "name every column in it",
        r->header.line);
}

static bool check_row(const reader *r)
{
    const row *current = &r->row, *model = &r->model;

    if (current->label_column)
        return fail_label(r, current);
    if (current->numbers != current->last - current->first + 1 || current->first != model->first ||
        current->last < PD_MIN(current->column, r->header.last))
        return fail_empty(r);
    if (current->numbers != model->numbers)
        return pd_fail(r->err, PD_BAD_INPUT, "it has %zu numbers, but line %zu has %zu", current->numbers, model->line,
                       model->numbers);
    return check_index(r);
}

static bool is_header(const reader *r)
{
    const row *current = &r->row;

    if (r->rows > 0 || !current->first)
        return false;
    if (current->numbers == 0)
        return current->has_words;
    return r->header.last < current->last && current->first == 2 && !current->has_index &&
           current->counted == current->last - 1; /* pandas: ",0,1,2" */
}

static bool end_row(reader *r)
{
    r->row.line = r->line;
    if (is_header(r)) {
        r->header = r->row;
        r->doubtful = (row){0};
        r->elements->bytes.size = 0;
        r->empty_cell_line = 0;
        return pd_column_names_check(&r->names, r->err);
    }
    if (!r->row.first) {
        if (r->row.column == 1 && !r->empty_cell_line)
            r->empty_cell_line = r->line;
        return !r->row.has_index || fail_empty(r);
    }
    if (r->row.has_doubtful_words && r->row.numbers == 0) {
        r->doubtful = r->row.last > r->doubtful.last ? r->row : r->doubtful;
        return true;
    }
    if (r->rows++ == 0)
        r->model = r->row;
    return check_row(r);
}

static void on_cell(void *text, size_t length, void *context)
{
    reader *r = context;

    if (r->has_failed || (length == 0 && r->delimiter == ' '))
        return;
    r->row.column++;
    r->has_failed = !read_cell(r, text);
    if (r->has_failed)
        pd_error_prefix(r->err, "line %zu, column %zu", r->line, r->row.column);
}

static void on_row(int terminator, void *context)
{
    reader *r = context;

    if (!r->has_failed && !end_row(r)) {
        r->has_failed = true;
        pd_error_prefix(r->err, "line %zu", r->line);
    }
    r->row = (row){0};
    r->names = (pd_column_names){0};
    r->is_inside_row = false;
}

static bool is_blank_or_comment(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' ? strchr(" \t\r\n", line[1]) != NULL : strchr("\r\n", *line) != NULL;
}

/* libcsv counts no lines, so it gets one at a time. */
static bool read_lines(reader *r, struct csv_parser *parser, const char *text)
{
    while (*text && !r->has_failed) {
        size_t length = strcspn(text, "\r\n");

        length += text[length] == '\r';
        length += text[length] == '\n';
        r->line++;
        r->is_inside_row = r->is_inside_row || !is_blank_or_comment(text);
        if (r->is_inside_row && csv_parse(parser, text, length, on_cell, on_row, r) != length)
            return pd_fail(r->err, PD_BAD_INPUT, "line %zu: %s", r->line,
                           csv_error(parser) == CSV_EPARSE ? "a quotation mark is out of place" : "out of memory");
        text += length;
    }
    if (!r->has_failed && csv_fini(parser, on_cell, on_row, r) != 0)
        return pd_fail(r->err, PD_BAD_INPUT, "a quotation mark is never closed");
    return !r->has_failed;
}

/* Semicolons come from countries where 1.234 is a thousand and more. */
static bool check_decimal_mark(const reader *r)
{
    if (!r->decimal_mark || r->is_mark_certain || (r->decimal_mark == '.' && r->delimiter != ';'))
        return true;
    return pd_fail(r->err, PD_BAD_INPUT,
                   "line %zu: the '%c' in \"%s\" could be a decimal mark or separate thousands; "
                   "write \"%s0\" for the first, or remove the separators",
                   r->mark_line, r->decimal_mark, r->mark_example, r->mark_example);
}

/* Above nothing but integers, a row as short as "0" or "0,1" is far more likely to be data. */
static bool check_first_row(const reader *r)
{
    const row *first = &r->model;

    if (r->header.last >= first->last || r->rows == 1 || first->counted < first->numbers ||
        (first->numbers <= 2 && !r->decimal_mark))
        return true;
    return pd_fail(r->err, PD_BAD_INPUT,
                   "line %zu counts up from 0, so it could be data or the columns' names; "
                   "delete it, or write its 0 as 0.0 if it is data",
                   first->line);
}

/* pandas writes the missing value of a lone column as "". In a wider table that is only a blank row. */
static bool check_lone_column(const reader *r)
{
    if (!r->empty_cell_line || r->model.last > 1)
        return true;
    fail_empty(r);
    pd_error_prefix(r->err, "line %zu", r->empty_cell_line);
    return false;
}

/* A title is narrower than its table. */
static bool check_doubtful_row(const reader *r)
{
    if (!r->doubtful.last || r->doubtful.last < r->model.last)
        return true;
    fail_label(r, &r->doubtful);
    pd_error_prefix(r->err, "line %zu", r->doubtful.line);
    return false;
}

bool pd_csv_parse(const char *text, const pd_signature *signature, size_t input, pd_elements *elements, pd_shape *shape,
                  pd_error *err)
{
    reader r = {signature, input, elements, .delimiter = find_delimiter(text), .err = err};
    struct csv_parser parser;

    csv_init(&parser, CSV_APPEND_NULL | CSV_STRICT_FINI | CSV_STRICT);
    csv_set_delim(&parser, (unsigned char)r.delimiter);
    csv_set_blk_size(&parser, PD_MAX(strlen(text) / 8, 128)); /* it grows its buffer by a constant */

    const bool ok = read_lines(&r, &parser, text) && check_doubtful_row(&r);
    csv_free(&parser);
    if (ok && r.rows == 0)
        return pd_fail(err, PD_BAD_INPUT, "it has no row of numbers");
    *shape = (pd_shape){2, {(int64_t)r.rows, (int64_t)r.model.numbers}};
    return ok && check_decimal_mark(&r) && check_first_row(&r) && check_lone_column(&r);
}
