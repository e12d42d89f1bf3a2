#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/bulk.h"

static bool fail_too_large(size_t limit, pd_error *err)
{
    return pd_fail(err, PD_BAD_INPUT, "it is larger than the limit of %zu MiB", limit / PD_MIB);
}

static bool read_to_end(int fd, size_t expected, size_t limit, pd_bytes *contents, pd_error *err)
{
    size_t capacity = 0;

    for (;;) {
        if (contents->size == capacity) {
            capacity = PD_MAX(2 * capacity, expected + 4 * PD_KIB);
            uint8_t *grown = contents->data ? realloc(contents->data, capacity) : pd_bulk_malloc(capacity);
            if (!grown)
                return pd_fail_memory(err);
            contents->data = grown;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, contents->data + contents->size, capacity - contents->size));
        if (got < 0)
            return pd_fail_errno(err, "cannot read it");
        if (got == 0) {
            contents->data[contents->size] = '\0';
            return true;
        }
        contents->size += (size_t)got;
        if (contents->size > limit)
            return fail_too_large(limit, err);
    }
}

bool pd_is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool check_unchanged(int fd, const struct stat *before, pd_error *err)
{
    struct stat after;

    return !S_ISREG(before->st_mode) || (fstat(fd, &after) == 0 && pd_is_same_version(before, &after)) ||
           pd_fail(err, PD_SYSTEM,
                   "it changed while it was being read; write it under another name, and then rename it");
}

bool pd_file_read_fd(int fd, size_t limit, pd_bytes *contents, pd_error *err)
{
    struct stat status;

    *contents = (pd_bytes){0};
    if (fstat(fd, &status) != 0)
        return pd_fail_errno(err, "cannot read it");
    if ((size_t)status.st_size > limit)
        return fail_too_large(limit, err);
    if (read_to_end(fd, (size_t)status.st_size, limit, contents, err) && check_unchanged(fd, &status, err))
        return true;
    free(contents->data);
    *contents = (pd_bytes){0};
    return false;
}

bool pd_file_read(const char *path, size_t limit, pd_bytes *contents, pd_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    *contents = (pd_bytes){0};
    if (fd < 0)
        return pd_fail_errno(err, "%s", path);

    bool ok = pd_file_read_fd(fd, limit, contents, err);
    if (!ok)
        pd_error_prefix(err, "%s", path);
    close(fd);
    return ok;
}

bool pd_file_write_fd(int fd, const void *data, size_t size, pd_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (written < 0)
            return pd_fail_errno(err, "cannot write it");
        done += (size_t)written;
    }
    return true;
}

bool pd_path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}
