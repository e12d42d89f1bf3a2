/* Draws a small chart as inline SVG. Its colours and fonts come from the page's style sheet.
 *
 * Every text in a chart is the program's own, so none is escaped. */
#ifndef LOAD_CHART_H
#define LOAD_CHART_H

#include <stdbool.h>
#include <stdio.h>

#include "loadtest/quantity.h"

enum { LOAD_POINTS_MAX = 256, LOAD_SERIES_MAX = 3 };

typedef struct {
    const char *title;
    load_text (*format)(double value);
    bool is_log;   /* else it starts at 0 */
    bool is_whole; /* no tick falls between whole numbers */
} load_axis;

typedef struct {
    const char *name; /* NULL in a chart that needs no legend */
    size_t count;
    struct {
        double x, y; /* a y of NaN breaks the line */
    } points[LOAD_POINTS_MAX];
} load_series;

typedef struct {
    enum { LOAD_LINES, LOAD_DOTTED_LINES, LOAD_BARS } style;
    double bar_width; /* along x */
    load_axis x, y;
    size_t series_count;
    load_series series[LOAD_SERIES_MAX];
} load_chart;

void load_series_add(load_series *series, double x, double y);

void load_chart_draw(const load_chart *chart, FILE *out);

#endif
