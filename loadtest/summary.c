#include "loadtest/summary.h"

#include <stdarg.h>
#include <string.h>

static PD_PRINTF(2) void say(load_sentence *sentence, const char *format, ...)
{
    size_t length = strlen(sentence->text);
    va_list args;

    va_start(args, format);
    vsnprintf(sentence->text + length, sizeof sentence->text - length, format, args);
    va_end(args);
}

static void say_count(load_sentence *sentence, const char *before, uint64_t count, const char *noun)
{
    say(sentence, "%s%s %s%s", before, load_format_number((double)count).text, noun, count == 1 ? "" : "s");
}

static void describe_workload(const load_result *result, load_sentence *sentence)
{
    if (result->rate > 0)
        say(sentence, "open loop, %s %s arrivals a second", load_format_number(result->rate).text,
            result->poisson ? "Poisson" : "even");
    else
        say(sentence, "closed loop");
    if (result->think_ns)
        say(sentence, ", thinking for %s", load_format_time((double)result->think_ns).text);
    say_count(sentence, ", ", result->connections, "connection");
    if (result->rate == 0 && result->in_flight > 1)
        say(sentence, " with %s in flight each", load_format_number((double)result->in_flight).text);
    say_count(sentence, ", ", result->threads, "thread");
    say_count(sentence, ", ", result->rows, "row");
    say(sentence, " a request");
}

static void describe_totals(const load_result *result, load_sentence *sentence)
{
    double mean_batch = load_result_mean_batch(result);

    say_count(sentence, "", load_result_requests(result), "request");
    say(sentence, " in %s", load_format_time((double)result->duration_ns).text);
    say_count(sentence, ", ", load_result_errors(result), "error");
    say(sentence, ", %s replies a second", load_format_number(load_result_throughput(result)).text);
    if (mean_batch > 0)
        say(sentence, ", mean batch %s", load_format_number(mean_batch).text);
}

static void add_cell(load_table *table, const char *text)
{
    load_text *cell = &table->cells[table->rows - 1][table->columns++];

    snprintf(cell->text, sizeof cell->text, "%s", text);
}

static void add_row(load_table *table, const char *label)
{
    table->rows++;
    table->columns = 0;
    add_cell(table, label);
}

static void add_percentile_labels(load_table *table)
{
    for (size_t i = 0; i < LOAD_PERCENTILES; i++)
        add_cell(table, load_percentiles[i].label);
}

static void tabulate_times(const load_result *result, load_table *table)
{
    add_row(table, "");
    add_cell(table, "mean");
    add_percentile_labels(table);
    for (load_measure measure = LOAD_LATENCY; measure <= LOAD_LAST_PART; measure++) {
        const pd_histogram *histogram = &result->measures[measure];
        if (histogram->max == 0)
            continue;
        add_row(table, load_measure_names[measure]);
        add_cell(table, load_format_time(pd_histogram_mean(histogram)).text);
        for (size_t i = 0; i < LOAD_PERCENTILES; i++)
            add_cell(table,
                     load_format_time((double)pd_histogram_percentile(histogram, load_percentiles[i].percent)).text);
    }
}

static void tabulate_steps(const load_sweep *sweep, load_table *table)
{
    add_row(table, load_sweep_names[sweep->kind]);
    add_cell(table, "replies/s");
    add_percentile_labels(table);
    add_cell(table, "batch");
    add_cell(table, "errors");
    add_cell(table, "objective");
    for (const load_step *step = sweep->steps; step < sweep->steps + sweep->step_count; step++) {
        static const char *const verdicts[2][2] = {{"missed", "missed*"}, {"met", "met*"}};

        add_row(table, load_format_number(step->load).text);
        add_cell(table, load_format_number(step->throughput).text);
        for (size_t i = 0; i < LOAD_PERCENTILES; i++)
            add_cell(table, load_format_time((double)step->latency_ns[i]).text);
        add_cell(table, step->mean_batch > 0 ? load_format_number(step->mean_batch).text : "-");
        add_cell(table, load_format_number((double)step->errors).text);
        add_cell(table, verdicts[step->met][step->generator_limited]);
    }
}

static load_sentence *add_note(load_summary *summary, bool is_warning)
{
    summary->notes[summary->note_count].is_warning = is_warning;
    return &summary->notes[summary->note_count++];
}

static void note_failures(const load_result *result, load_summary *summary)
{
    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++) {
        const load_failures *failures = &result->failures[cause];
        if (failures->count)
            say(add_note(summary, true), "%s %s, each counted as at least the time-out: %s",
                load_format_number((double)failures->count).text, load_cause_names[cause], failures->example.text);
    }
}

static void note_generator(const load_result *result, load_summary *summary)
{
    const char *limit = load_result_generator_limit(result);

    say(add_note(summary, false), "The generator used %s of CPU a request, %s of it not waiting.",
        load_format_time(load_result_per_request(result, result->cpu_ns)).text,
        load_format_time(load_result_per_request(result, result->busy_ns)).text);
    if (limit)
        say(add_note(summary, true), "The generator was the limit: %s.", limit);
}

static void note_sweep(const load_sweep *sweep, load_summary *summary)
{
    const load_step *best = load_sweep_best(sweep);
    bool any_limited = false;

    for (size_t i = 0; i < sweep->step_count; i++)
        any_limited |= sweep->steps[i].generator_limited;
    if (any_limited)
        say(add_note(summary, true), "The generator was the limit in the steps marked *.");
    if (best)
        say(add_note(summary, false), "The highest load that met the objective: %s %s.",
            load_format_number(best->load).text, sweep->kind == LOAD_SWEEP_RATE ? "requests a second" : "connections");
}

void load_summarize(const load_report *report, load_summary *summary)
{
    memset(summary, 0, sizeof *summary);
    describe_workload(report->result, &summary->workload);
    describe_totals(report->result, &summary->totals);
    tabulate_times(report->result, &summary->times);
    note_failures(report->result, summary);
    note_generator(report->result, summary);
    if (report->sweep) {
        tabulate_steps(report->sweep, &summary->steps);
        note_sweep(report->sweep, summary);
    }
    if (report->met && report->has_objective && !report->sweep)
        say(add_note(summary, false), "The objective was met.");
}
