/* predictload's command line. */
#ifndef LOAD_OPTIONS_H
#define LOAD_OPTIONS_H

#include "loadtest/inputs.h"
#include "loadtest/objective.h"
#include "loadtest/sweep.h"
#include "loadtest/workload.h"

typedef struct {
    load_workload workload;
    load_input_options inputs;
    load_objective objective;
    load_sweep sweep; /* with no steps yet */

    bool merges;
    char **arguments; /* the model's name, or the files to merge */
    size_t argument_count;

    bool json;
    const char *html_path, *save_path; /* or NULL */
} load_options;

/* Borrows argv. Exits after --help and --version, and with status 2 on wrong usage. */
void load_options_parse(load_options *options, int argc, char **argv);

#endif
