#include "client/ctl/save.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

static bool is_same_file(const char *output, const char *input)
{
    struct stat a, b;

    return stat(output, &a) == 0 && S_ISREG(a.st_mode) &&
           (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &b) : stat(input, &b)) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool pd_save_spares(const char *output, char *const inputs[], size_t count, pd_error *err)
{
    for (size_t i = 0; output && i < count; i++) {
        const char *equals = strchr(inputs[i], '=');

        if (is_same_file(output, inputs[i]) || (equals && is_same_file(output, equals + 1)))
            return pd_fail(err, PD_BAD_SETTING, "%s would overwrite the input %s; choose another name", output,
                           inputs[i]);
    }
    return true;
}

static bool write_and_close(int fd, const void *data, size_t size, pd_error *err)
{
    const bool ok = pd_file_write_fd(fd, data, size, err);

    return (close(fd) == 0 || pd_fail_errno(err, "cannot write it")) && ok;
}

static bool write_in_place(const char *path, const void *data, size_t size, pd_error *err)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 ? write_and_close(fd, data, size, err) : pd_fail_errno(err, "cannot write it");
}

static bool write_and_rename(const char *path, mode_t mode, const void *data, size_t size, pd_error *err)
{
    char folder[PATH_MAX], draft[PATH_MAX + 32];

    snprintf(folder, sizeof folder, "%s", path);
    snprintf(draft, sizeof draft, "%s/.predictctl-XXXXXX", dirname(folder));

    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return pd_fail_errno(err, "cannot write it");
    (void)fchmod(fd, mode); /* some file systems have no modes */

    const bool ok =
        write_and_close(fd, data, size, err) && (rename(draft, path) == 0 || pd_fail_errno(err, "cannot write it"));
    if (!ok)
        unlink(draft);
    return ok;
}

/* Signals wait, so that Ctrl-C leaves no draft behind. */
static bool replace(const char *path, mode_t mode, const void *data, size_t size, pd_error *err)
{
    char target[PATH_MAX];
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const bool ok = write_and_rename(realpath(path, target) ? target : path, mode, data, size, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool pd_save(const char *path, const void *data, size_t size, pd_error *err)
{
    const mode_t mask = umask(0);
    struct stat old;
    bool ok;

    umask(mask);
    if (stat(path, &old) != 0)
        ok = replace(path, DEFFILEMODE & ~mask, data, size, err);
    else if (!S_ISREG(old.st_mode) || old.st_nlink == 0)
        ok = write_in_place(path, data, size, err);
    else if (access(path, W_OK) != 0)
        ok = pd_fail_errno(err, "cannot write it");
    else
        ok = replace(path, old.st_mode & ACCESSPERMS, data, size, err);
    if (!ok)
        pd_error_prefix(err, "%s", path);
    return ok;
}
