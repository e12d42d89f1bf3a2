/* A result as a file, so that runs on several machines can be merged. docs/predictload.md has the format. */
#ifndef LOAD_SAVED_H
#define LOAD_SAVED_H

#include <stdio.h>

#include "loadtest/result.h"

/* The caller checks the stream for errors. */
void load_saved_write(const load_result *result, FILE *out);

/* Overwrites *result. */
bool load_saved_read(const char *path, load_result *result, pd_error *err);

#endif
