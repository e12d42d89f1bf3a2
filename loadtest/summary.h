/* A report's sentences and tables as plain text, which the terminal and the HTML page each lay out. */
#ifndef LOAD_SUMMARY_H
#define LOAD_SUMMARY_H

#include "loadtest/quantity.h"
#include "loadtest/report.h"

enum { LOAD_COLUMNS_MAX = 12, LOAD_SENTENCES_MAX = LOAD_CAUSES + 5 };

/* The first row is the heading. */
typedef struct {
    size_t rows, columns;
    load_text cells[1 + LOAD_STEPS_MAX][LOAD_COLUMNS_MAX];
} load_table;

typedef struct {
    char text[3 * sizeof(load_line)];
    bool is_warning;
} load_sentence;

typedef struct {
    load_sentence workload, totals;
    load_table times, steps; /* no rows of steps without a sweep */
    size_t note_count;
    load_sentence notes[LOAD_SENTENCES_MAX];
} load_summary;

void load_summarize(const load_report *report, load_summary *summary);

#endif
