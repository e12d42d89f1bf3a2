/* Sends a report where the command line asks: to standard output, and to files. */
#ifndef LOAD_OUTPUTS_H
#define LOAD_OUTPUTS_H

#include "loadtest/options.h"
#include "loadtest/report.h"

/* Finds, before a long run, a file that could not be written or that would replace an input. */
bool load_outputs_check(const load_options *options, pd_error *err);

/* One that fails does not keep the others from being written. */
bool load_outputs_write(const load_options *options, const load_report *report, pd_error *err);

#endif
