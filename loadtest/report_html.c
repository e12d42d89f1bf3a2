#include <math.h>
#include <string.h>

#include "loadtest/chart.h"
#include "loadtest/summary.h"

enum { CURVE_POINTS = 200, BARS_MAX = 64 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2128;--faint:#59636e;--rule:#dde1e6;--paper:#fff;--warn:#b3261e}\n"
    "@media(prefers-color-scheme:dark){\n"
    ":root{--ink:#e6edf3;--faint:#9da7b1;--rule:#30363d;--paper:#0d1117;--warn:#ff8a80}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);\n"
    "max-width:1120px;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
    "h1{margin:0}h2{font-size:1.05rem;margin:1.6rem 0 .2rem}p{margin:.2rem 0}\n"
    ".faint{color:var(--faint)}.warning{color:var(--warn)}.totals{font-size:1.2rem;margin:.8rem 0}\n"
    "table{border-collapse:collapse;margin:.8rem 0;font-variant-numeric:tabular-nums;display:block;overflow-x:auto}\n"
    "td,th{padding:.2rem 0 .2rem 1.8rem;text-align:right;border-bottom:1px solid var(--rule);white-space:nowrap}\n"
    "tr>:first-child{text-align:left;padding-left:0}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(440px,100%),1fr));gap:0 2rem}\n"
    "svg text{font-size:12px;fill:var(--faint)}.grid{stroke:var(--rule)}\n"
    ".line{fill:none;stroke:currentColor;stroke-width:2;stroke-linecap:round;stroke-linejoin:round}\n"
    "circle,rect{fill:currentColor}.hidden:not(:hover){opacity:0}\n"
    ".series0{color:#2a7ad4}.series1{color:#e08a00}.series2{color:#b0479a}\n"
    "</style>\n";

static const load_axis latency_axis = {"latency", load_format_time, .is_log = true};

static void put_text(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static void put_element(const char *tag, const char *class, const char *text, FILE *out)
{
    fprintf(out, class ? "<%s class='%s'>" : "<%s>", tag, class);
    put_text(text, out);
    fprintf(out, "</%s>\n", tag);
}

static void put_table(const load_table *table, FILE *out)
{
    fputs("<table>\n", out);
    for (size_t row = 0; row < table->rows; row++) {
        fputs("<tr>", out);
        for (size_t column = 0; column < table->columns; column++)
            put_element(row == 0 ? "th" : "td", NULL, table->cells[row][column].text, out);
        fputs("</tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void put_chart(const load_chart *chart, const char *title, const char *caption, FILE *out)
{
    fputs("<section>\n", out);
    put_element("h2", NULL, title, out);
    put_element("p", "faint", caption, out);
    load_chart_draw(chart, out);
    fputs("</section>\n", out);
}

/* The curve's axis is "one request in N is slower", which stretches the tail. */
static load_text format_percentile(double one_in)
{
    load_text percentile;

    snprintf(percentile.text, sizeof percentile.text, "%.*f%%", (int)fmax(ceil(log10(one_in) - 2.001), 0),
             100 - 100 / one_in);
    return percentile;
}

static load_text format_share(double percent)
{
    load_text share;

    snprintf(share.text, sizeof share.text, "%.3g%%", percent);
    return share;
}

static void put_percentiles(const load_result *result, FILE *out)
{
    const pd_histogram *latency = &result->measures[LOAD_LATENCY];
    load_chart chart = {.x = {"percentile", format_percentile, .is_log = true}, .y = latency_axis, .series_count = 1};

    for (int i = 0; latency->count && i <= CURVE_POINTS; i++) {
        double one_in = pow((double)latency->count, (double)i / CURVE_POINTS);
        double percent = i == CURVE_POINTS ? 100 : 100 - 100 / one_in;
        load_series_add(chart.series, one_in, (double)pd_histogram_percentile(latency, percent));
    }
    put_chart(&chart, "Latency by percentile", "From the fastest request to the slowest.", out);
}

static void put_throughput(const load_report *report, FILE *out)
{
    static const size_t shown[] = {LOAD_P50, LOAD_P99, LOAD_P999};
    const load_step only = load_step_of(report->result, 0, report->met);
    const load_step *steps = report->sweep ? report->sweep->steps : &only;
    size_t count = report->sweep ? report->sweep->step_count : 1;
    load_chart chart = {LOAD_DOTTED_LINES, .x = {"replies a second", load_format_number}, .y = latency_axis};

    for (; chart.series_count < PD_COUNT(shown); chart.series_count++) {
        load_series *series = &chart.series[chart.series_count];
        series->name = load_percentiles[shown[chart.series_count]].label;
        for (size_t i = 0; i < count; i++)
            load_series_add(series, steps[i].throughput, (double)steps[i].latency_ns[shown[chart.series_count]]);
    }
    put_chart(&chart, "Latency against throughput",
              report->sweep ? "One point for each step of the sweep." : "One load was run; --sweep draws the curve.",
              out);
}

static void put_timeline(const load_result *result, FILE *out)
{
    static const size_t shown[] = {LOAD_P50, LOAD_P99, LOAD_MAX};
    const load_timeline *timeline = &result->timeline;
    load_chart chart = {.x = {"time since the warm-up", load_format_time}, .y = latency_axis};

    for (; chart.series_count < PD_COUNT(shown); chart.series_count++) {
        const load_percentile *percentile = &load_percentiles[shown[chart.series_count]];
        load_series *series = &chart.series[chart.series_count];

        series->name = percentile->label;
        for (uint64_t i = 0; i < LOAD_SPANS && i << timeline->width_bits < result->duration_ns; i++) {
            const load_span *span = &timeline->spans[i];
            load_series_add(series, (double)(i << timeline->width_bits),
                            span->count ? (double)load_span_percentile(span, percentile->percent) : NAN);
        }
    }
    put_chart(&chart, "Latency over time", "By when each request was due. A gap had no requests.", out);
}

static void put_batches(const load_result *result, FILE *out)
{
    const pd_histogram *sizes = &result->measures[LOAD_BATCH_ROWS];
    uint64_t width = sizes->max / (BARS_MAX + 1) + 1, counts[BARS_MAX + 1] = {0};
    load_chart chart = {LOAD_BARS, (double)width, .x = {"rows in the batch", load_format_number, .is_whole = true},
                        .y = {"share of requests", format_share}, .series_count = 1};

    for (size_t bucket = 0; bucket <= pd_histogram_bucket(sizes->max); bucket++)
        counts[pd_histogram_bucket_low(bucket) / width] += sizes->buckets[bucket];
    for (size_t bar = 0; bar <= BARS_MAX; bar++)
        if (counts[bar])
            load_series_add(chart.series, (double)(bar * width) + (double)(width - 1) / 2,
                            100 * (double)counts[bar] / (double)sizes->count);
    put_chart(&chart, "Batch sizes",
              sizes->count ? "The size of the batch that each request ran in." : "The daemon reported none.", out);
}

static void put_summary(const load_result *result, const load_summary *summary, FILE *out)
{
    put_element("h1", NULL, result->model.text, out);
    put_element("p", "faint", result->address.text, out);
    put_element("p", "faint", summary->workload.text, out);
    put_element("p", "totals", summary->totals.text, out);
    put_table(&summary->times, out);
    for (size_t i = 0; i < summary->note_count; i++)
        put_element("p", summary->notes[i].is_warning ? "warning" : NULL, summary->notes[i].text, out);
}

void load_report_html(const load_report *report, FILE *out)
{
    load_summary summary;

    load_summarize(report, &summary);
    fprintf(out, "%s<title>predictload: ", head);
    put_text(report->result->model.text, out);
    fputs("</title>\n", out);
    put_summary(report->result, &summary, out);
    if (!report->met) {
        pd_error verdict = report->why;
        pd_error_prefix(&verdict, "Failed");
        put_element("p", "warning", verdict.message, out);
    }
    fputs("<div class='charts'>\n", out);
    put_percentiles(report->result, out);
    put_throughput(report, out);
    put_timeline(report->result, out);
    put_batches(report->result, out);
    fputs("</div>\n", out);
    if (report->sweep) {
        put_element("h2", NULL, "Steps of the sweep", out);
        put_table(&summary.steps, out);
    }
    fputs("</html>\n", out);
}
