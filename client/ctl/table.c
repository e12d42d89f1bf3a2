#include "client/ctl/table.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "common/tensor.h"
#include "common/text.h"
#include "common/util.h"

enum { MAX_COLUMNS = 12, GAP = 2, MAX_PADDED_WIDTH = 60 };

/* Like pd_text_print(), the functions below return the columns taken, and print only if they are given a stream. */

static size_t show_shape(FILE *stream, json_object *list)
{
    if (!list)
        return pd_text_print(stream, "[...]");

    pd_shape shape = {json_object_array_length(list)};
    for (size_t axis = 0; axis < shape.rank; axis++) {
        json_object *size = json_object_array_get_idx(list, axis);
        shape.dims[axis] = size ? json_object_get_int64(size) : PD_FREE;
    }
    return pd_text_print(stream, pd_shape_format(&shape).text);
}

static size_t show_ports(FILE *stream, json_object *list)
{
    size_t width = 0;

    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *port = json_object_array_get_idx(list, i);
        const char *const words[] = {i > 0 ? "; " : "", json_object_get_string(json_object_object_get(port, "name")),
                                     ": ", json_object_get_string(json_object_object_get(port, "dtype")), " "};

        for (size_t word = 0; word < PD_COUNT(words); word++)
            width += pd_text_print(stream, words[word]);
        width += show_shape(stream, json_object_object_get(port, "shape"));
    }
    return width;
}

typedef struct {
    const char *name;
    double size;
    int decimals;
} unit;

static size_t show_quantity(FILE *stream, double value, const unit *units)
{
    char text[64];

    while (units[1].name && value >= units[1].size)
        units++;
    snprintf(text, sizeof text, "%.*f%s", units->decimals, value / units->size, units->name);
    return pd_text_print(stream, text);
}

static size_t show(FILE *stream, json_object *object, const pd_column *column)
{
    static const unit units[][7] = {
        [PD_SHOW_REAL] = {{"", 1, 1}},
        [PD_SHOW_PERCENT] = {{"%", 1, 1}},
        [PD_SHOW_BYTES] = {{" B", 1, 0}, {" KiB", PD_KIB, 1}, {" MiB", PD_MIB, 1}, {" GiB", PD_GIB, 1}},
        [PD_SHOW_MICROSECONDS] =
            {{" ns", 1e-3, 0}, {" us", 1, 2}, {" ms", 1e3, 2}, {" s", 1e6, 1}, {" min", 60e6, 1}, {" h", 3600e6, 1}},
    };
    json_object *value = json_object_object_get(object, column->key);

    if (column->show == PD_SHOW_SHAPE)
        return show_shape(stream, value);
    if (!value)
        return pd_text_print(stream, "-");
    switch (column->show) {
    case PD_SHOW_TEXT:
    case PD_SHOW_COUNT:
        return pd_text_print(stream, json_object_get_string(value));
    case PD_SHOW_FLAG:
        return pd_text_print(stream, json_object_get_boolean(value) ? "yes" : "no");
    case PD_SHOW_PORTS:
        return show_ports(stream, value);
    default:
        return show_quantity(stream, json_object_get_double(value), units[column->show]);
    }
}

/* With no object, the column's heading. */
static size_t show_cell(FILE *stream, json_object *object, const pd_column *column)
{
    return object ? show(stream, object, column) : pd_text_print(stream, column->heading);
}

static void print_line(json_object *object, const pd_column columns[], const size_t widths[])
{
    int owed = 0; /* spaces wait for the next cell, so that no line ends in them */

    for (size_t i = 0; columns[i].heading; i++) {
        const int padding = PD_MAX((int)widths[i] - (int)show_cell(NULL, object, &columns[i]), 0);
        const bool is_right = columns[i].show >= PD_SHOW_COUNT;

        printf("%*s", owed + (is_right ? padding : 0), "");
        show_cell(stdout, object, &columns[i]);
        owed = GAP + (is_right ? 0 : padding);
    }
    putchar('\n');
}

void pd_print_table(json_object *report, const char *key, const pd_column columns[])
{
    json_object *list = json_object_object_get(report, key);
    const size_t count = json_object_array_length(list);
    size_t widths[MAX_COLUMNS] = {0};

    for (size_t i = 0; columns[i].heading; i++) {
        assert(i < MAX_COLUMNS);
        widths[i] = strlen(columns[i].heading);
        for (size_t row = 0; row < count; row++) {
            const size_t width = show(NULL, json_object_array_get_idx(list, row), &columns[i]);
            widths[i] = PD_MAX(widths[i], PD_MIN(width, MAX_PADDED_WIDTH));
        }
    }
    print_line(NULL, columns, widths);
    for (size_t row = 0; row < count; row++)
        print_line(json_object_array_get_idx(list, row), columns, widths);
}

void pd_print_fields(json_object *object, const pd_column columns[])
{
    size_t width = 0;

    for (const pd_column *column = columns; column->heading; column++)
        width = PD_MAX(width, strlen(column->heading));
    for (const pd_column *column = columns; column->heading; column++) {
        if (!json_object_object_get(object, column->key))
            continue;
        printf("%-*s", (int)width + GAP, column->heading);
        show(stdout, object, column);
        putchar('\n');
    }
}
