#include "import/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

enum { LARGEST_PLACEHOLDER = 1024 }; /* by Git LFS's specification */

typedef struct pd_read_file {
    struct pd_read_file *next;
    const char *path;
    struct stat status;
} read_file;

static void remember(pd_job *job, const char *path, const struct stat *status)
{
    if (!job->files || !pd_is_same_version(&job->files->status, status))
        job->files = PD_NEW(job, read_file, job->files, path, *status);
}

void pd_check_files_unchanged(pd_job *job)
{
    struct stat now;

    for (const read_file *file = job->files && job->files->next ? job->files : NULL; file; file = file->next)
        if (stat(file->path, &now) != 0 || !pd_is_same_version(&file->status, &now))
            pd_refuse(job, "\"%s\" changed while the model's files were being read; try again", file->path);
}

/* The text that version control leaves in a file's place. `subject` is "it" or a name. */
static void refuse_pointer(pd_job *job, pd_bytes start, const char *subject)
{
    if (pd_begins_with(start, "version https://git-lfs"))
        pd_refuse(job, "%s is a Git LFS pointer; fetch the file itself with `git lfs pull`", subject);
    if (pd_begins_with(start, "/annex/objects/"))
        pd_refuse(job, "%s is a git-annex pointer; fetch the file itself with `git annex get`", subject);
}

pd_bytes pd_read_model(pd_job *job, const char *path)
{
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    struct stat before = {0};
    pd_bytes contents;
    pd_error cause;

    if (fd < 0)
        pd_refuse(job, "cannot open it: %s", strerror(errno));
    fstat(fd, &before);
    const bool ok = pd_file_read_fd(fd, job->arena.limit, &contents, &cause);
    if (path)
        close(fd);
    if (!ok)
        pd_refuse(job, "%s%s", cause.message, cause.code == PD_BAD_INPUT ? "; raise max_import_mb" : "");
    pd_defer(job, free, contents.data);
    if (path && S_ISREG(before.st_mode))
        remember(job, path, &before);
    refuse_pointer(job, contents, "it");
    return contents;
}

/* NULL, with errno set, if there is no such file. */
static const char *resolve(pd_job *job, const char *path)
{
    char real[PATH_MAX];

    return realpath(path, real) ? pd_format(job, "%s", real) : NULL;
}

static const char *folder_of(pd_job *job, const char *path)
{
    return dirname(pd_format(job, "%s", path));
}

static bool is_inside(const char *path, const char *folder)
{
    return pd_same(folder, "/") || (pd_starts_with(path, folder) && path[strlen(folder)] == '/');
}

/* In Hugging Face's cache, each file of CACHE/models--NAME/snapshots/ is a link
 * into CACHE/models--NAME/blobs/, and from there perhaps into CACHE/blobs/. */
static bool is_cached_blob(pd_job *job, const char *path, const char *folder)
{
    const char *repository = strstr(folder, "/models--");
    const char *snapshots = repository ? strchr(repository + 1, '/') : NULL;

    return snapshots && pd_starts_with(snapshots, "/snapshots/") &&
           (is_inside(path, pd_format(job, "%.*s/blobs", (int)(snapshots - folder), folder)) ||
            is_inside(path, pd_format(job, "%.*s/blobs", (int)(repository - folder), folder)));
}

/* A model that is a link has two folders: the link's and the file's. */
static const char *locate(pd_job *job, const char *model_path, const char *name)
{
    const char *real_model = resolve(job, model_path);
    const char *folder = resolve(job, folder_of(job, model_path));
    if (!folder)
        pd_refuse(job, "cannot open its folder: %s", strerror(errno));

    const char *real_folder = real_model ? folder_of(job, real_model) : folder;
    const char *path = resolve(job, pd_format(job, "%s/%s", folder, name));
    if (!path)
        path = resolve(job, pd_format(job, "%s/%s", real_folder, name));
    if (!path)
        pd_refuse(job, "cannot open \"%s\": %s; that file is part of the model and must lie beside it", name,
                  strerror(errno));
    if (!is_inside(path, folder) && !is_inside(path, real_folder) && !is_cached_blob(job, path, folder))
        pd_refuse(job, "\"%s\" leads out of the model's folder; put the file itself there", name);
    return path;
}

static size_t size_of(pd_job *job, const char *path, const char *name)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        pd_refuse(job, "\"%s\" is not a regular file", name);
    remember(job, path, &status);
    return (size_t)status.st_size;
}

static bool read_range(const char *path, size_t offset, pd_bytes range)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return false;
    errno = EIO; /* for a file that shrinks meanwhile */
    const bool ok = fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(range.data, 1, range.size, file) == range.size;
    fclose(file);
    return ok;
}

static void refuse_placeholder(pd_job *job, const char *path, const char *name, size_t file_size)
{
    uint8_t text[LARGEST_PLACEHOLDER];
    const pd_bytes start = {text, file_size};

    if (file_size <= sizeof text && read_range(path, 0, start))
        refuse_pointer(job, start, pd_format(job, "\"%s\"", name));
}

pd_bytes pd_read_beside(pd_job *job, const char *model_path, const char *name, size_t offset, size_t size)
{
    if (name[0] == '/' || strstr(pd_format(job, "/%s/", name), "/../"))
        pd_refuse(job, "\"%s\" leads out of the model's folder", name);

    const char *path = locate(job, model_path, name);
    const size_t file_size = size_of(job, path, name);
    refuse_placeholder(job, path, name, file_size);
    if (size == PD_TO_THE_END)
        size = file_size - PD_MIN(offset, file_size);
    if (offset > file_size || size > file_size - offset)
        pd_refuse(job,
                  "\"%s\" has %zu bytes, but the model needs %zu at offset %zu; it is truncated or another model's",
                  name, file_size, size, offset);

    const pd_bytes range = {pd_alloc_unzeroed(job, size + 1), size};
    range.data[size] = '\0';
    if (!read_range(path, offset, range))
        pd_refuse(job, "cannot read \"%s\": %s", name, strerror(errno));
    return range;
}
