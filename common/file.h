/* Reads and writes whole files. Blocks, so never on a worker. */
#ifndef PD_FILE_H
#define PD_FILE_H

#include <sys/stat.h>

#include "common/error.h"
#include "common/util.h"

/* The caller frees contents->data, which ends in a NUL that `size` does not count.
 * More than `limit` bytes is PD_BAD_INPUT. A file that is written meanwhile is an error too. */
bool pd_file_read(const char *path, size_t limit, pd_bytes *contents, pd_error *err);

/* The same for an open descriptor, which may be a pipe. */
bool pd_file_read_fd(int fd, size_t limit, pd_bytes *contents, pd_error *err);

/* Whether they describe one file, with no write between them. */
bool pd_is_same_version(const struct stat *a, const struct stat *b);

bool pd_file_write_fd(int fd, const void *data, size_t size, pd_error *err);

/* In any case. `extension` has its dot. */
bool pd_path_has_extension(const char *path, const char *extension);

#endif
