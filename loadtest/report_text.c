#include <string.h>

#include "loadtest/summary.h"

static void print_table(const load_table *table, FILE *out)
{
    int widths[LOAD_COLUMNS_MAX] = {0};

    for (size_t row = 0; row < table->rows; row++)
        for (size_t column = 0; column < table->columns; column++)
            widths[column] = PD_MAX(widths[column], (int)strlen(table->cells[row][column].text));
    for (size_t row = 0; row < table->rows; row++) {
        fprintf(out, "%-*s", widths[0], table->cells[row][0].text);
        for (size_t column = 1; column < table->columns; column++)
            fprintf(out, "  %*s", widths[column], table->cells[row][column].text);
        fputc('\n', out);
    }
    if (table->rows)
        fputc('\n', out);
}

void load_report_text(const load_report *report, FILE *out)
{
    load_summary summary;

    load_summarize(report, &summary);
    print_table(&summary.steps, out);
    fprintf(out, "%s at %s\n%s\n%s\n\n", report->result->model.text, report->result->address.text,
            summary.workload.text, summary.totals.text);
    print_table(&summary.times, out);
    for (size_t i = 0; i < summary.note_count; i++)
        fprintf(out, "%s\n", summary.notes[i].text);
}
