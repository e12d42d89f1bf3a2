/* Decides whether a model's file can be published as it is.
 *
 * The daemon imports whatever it gets, but opens no file for a client. So a model that may have
 * other files, or that might fit in a request only without its optimizer's state, must be imported first. */
#ifndef PD_CLIENT_MODEL_FILE_H
#define PD_CLIENT_MODEL_FILE_H

#include <stdbool.h>

#include "common/util.h"

/* The caller frees file->data. False if it needs the import program, which also says why a path cannot be read. */
bool pd_read_to_publish(const char *path, pd_bytes *file);

#endif
