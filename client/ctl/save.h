/* Writes the files that commands produce, without ever costing the user one that they had. */
#ifndef PD_SAVE_H
#define PD_SAVE_H

#include "common/error.h"

/* Fails if `output`, which may be NULL, is the file of an argument: a path, "-", or either after NAME=. */
bool pd_save_spares(const char *output, char *const inputs[], size_t count, pd_error *err);

/* A file appears whole or not at all, and keeps its mode and the symbolic
 * links to it. A device or a pipe, such as /dev/stdout, is written in place. */
bool pd_save(const char *path, const void *data, size_t size, pd_error *err);

#endif
