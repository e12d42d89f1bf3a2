#include "loadtest/chart.h"

#include <assert.h>
#include <math.h>

enum { WIDTH = 540, HEIGHT = 320, LEFT = 78, RIGHT = 508, TOP = 32, BOTTOM = 272, TICKS = 6, LEGEND_WIDTH = 72 };

/* Its ends and step are in the axis's own measure: powers of ten, if it is logarithmic. */
typedef struct {
    const load_axis *axis;
    double low, high, step;
    double from, to; /* pixels */
} scale;

void load_series_add(load_series *series, double x, double y)
{
    assert(series->count < LOAD_POINTS_MAX);
    series->points[series->count].x = x;
    series->points[series->count++].y = y;
}

static double measure(const load_axis *axis, double value)
{
    return axis->is_log ? log10(fmax(value, 1)) : value;
}

/* The least of 1, 2, 5, 10, 20... (or a tenth of one, and so on) that is at least `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));

    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static scale fit(const load_axis *axis, double least, double most, double from, double to)
{
    double low = axis->is_log ? floor(measure(axis, fmin(least, most))) : 0, high = measure(axis, most);
    double span = high > low ? high - low : 1;
    double step = axis->is_log ? ceil(span / (TICKS + 1)) : fmax(round_step(span / TICKS), axis->is_whole);

    return (scale){axis, low, low + step * ceil(span / step), step, from, to};
}

static void fit_both(const load_chart *chart, scale *x, scale *y)
{
    double least_x = INFINITY, most_x = 0, least_y = INFINITY, most_y = 0;

    for (const load_series *series = chart->series; series < chart->series + chart->series_count; series++) {
        for (size_t i = 0; i < series->count; i++) {
            least_x = fmin(least_x, series->points[i].x);
            most_x = fmax(most_x, series->points[i].x + chart->bar_width / 2);
            least_y = fmin(least_y, series->points[i].y);
            most_y = fmax(most_y, series->points[i].y);
        }
    }
    *x = fit(&chart->x, least_x, most_x, LEFT, RIGHT);
    *y = fit(&chart->y, least_y, most_y, BOTTOM, TOP);
}

static double pixel(const scale *along, double value)
{
    double share = (measure(along->axis, value) - along->low) / (along->high - along->low);

    return along->from + share * (along->to - along->from);
}

/* The value at a tick, or NaN after the last. */
static double tick(const scale *along, int index)
{
    double at = along->low + index * along->step;

    if (at > along->high + along->step / 2)
        return NAN;
    return along->axis->is_log ? pow(10, at) : at;
}

static void draw_axes(const scale *x, const scale *y, FILE *out)
{
    for (int i = 0; !isnan(tick(x, i)); i++) {
        double at = pixel(x, tick(x, i));
        fprintf(out, "<path class='grid' d='M%.1f %dV%d'/><text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n", at,
                TOP, BOTTOM, at, BOTTOM + 18, x->axis->format(tick(x, i)).text);
    }
    for (int i = 0; !isnan(tick(y, i)); i++) {
        double at = pixel(y, tick(y, i));
        fprintf(out, "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>\n", LEFT,
                at, RIGHT, LEFT - 8, at + 4, y->axis->format(tick(y, i)).text);
    }
    fprintf(out, "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 8,
            x->axis->title);
    fprintf(out, "<text transform='translate(12 %d) rotate(-90)' text-anchor='middle'>%s</text>\n", (TOP + BOTTOM) / 2,
            y->axis->title);
}

static void draw_line(const load_series *series, const scale *x, const scale *y, FILE *out)
{
    bool is_drawing = false;

    fputs("<path class='line' d='", out);
    for (size_t i = 0; i < series->count; i++) {
        if (!isnan(series->points[i].y)) /* "h0" makes a dot of a point that stands alone */
            fprintf(out, "%c%.1f %.1f%s", is_drawing ? 'L' : 'M', pixel(x, series->points[i].x),
                    pixel(y, series->points[i].y), is_drawing ? "" : "h0");
        is_drawing = !isnan(series->points[i].y);
    }
    fputs("'/>\n", out);
}

/* A bar or a dot, which shows its values under the pointer. */
static void draw_mark(const load_chart *chart, double at_x, double at_y, const scale *x, const scale *y, FILE *out)
{
    bool is_bar = chart->style == LOAD_BARS;

    if (is_bar) {
        double width = 0.8 * (pixel(x, chart->bar_width) - LEFT), height = fmax(BOTTOM - pixel(y, at_y), 1);
        fprintf(out, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f'>", pixel(x, at_x) - width / 2, BOTTOM - height,
                width, height);
    } else {
        fprintf(out, "<circle%s cx='%.1f' cy='%.1f' r='3.5'>", chart->style == LOAD_LINES ? " class='hidden'" : "",
                pixel(x, at_x), pixel(y, at_y));
    }
    fprintf(out, "<title>%s: %s</title></%s>\n", chart->x.format(at_x).text, chart->y.format(at_y).text,
            is_bar ? "rect" : "circle");
}

static void draw_series(const load_chart *chart, size_t index, const scale *x, const scale *y, FILE *out)
{
    const load_series *series = &chart->series[index];
    size_t legend = LEFT + index * LEGEND_WIDTH;

    fprintf(out, "<g class='series%zu'>", index);
    if (series->name)
        fprintf(out, "<path class='line' d='M%zu 14h16'/><text x='%zu' y='18'>%s</text>\n", legend, legend + 22,
                series->name);
    if (chart->style != LOAD_BARS)
        draw_line(series, x, y, out);
    for (size_t i = 0; i < series->count; i++)
        if (!isnan(series->points[i].y))
            draw_mark(chart, series->points[i].x, series->points[i].y, x, y, out);
    fputs("</g>\n", out);
}

void load_chart_draw(const load_chart *chart, FILE *out)
{
    scale x, y;

    fit_both(chart, &x, &y);
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s against %s'>\n", WIDTH, HEIGHT, chart->y.title,
            chart->x.title);
    draw_axes(&x, &y, out);
    for (size_t i = 0; i < chart->series_count; i++)
        draw_series(chart, i, &x, &y, out);
    fputs("</svg>\n", out);
}
