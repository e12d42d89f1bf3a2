/* Writes up a result for people and for programs. The caller checks the stream for errors. */
#ifndef LOAD_REPORT_H
#define LOAD_REPORT_H

#include <stdio.h>

#include "loadtest/objective.h"
#include "loadtest/sweep.h"

typedef struct {
    const load_result *result; /* of a sweep: its best run, or else its first */
    const load_sweep *sweep;   /* NULL for none */
    bool has_objective, met;
    pd_error why; /* it was not met */
} load_report;

void load_report_text(const load_report *report, FILE *out);
void load_report_json(const load_report *report, FILE *out);
void load_report_html(const load_report *report, FILE *out);

#endif
