/* The child's input and output are memory files, so neither side waits for the
 * other. Its stderr is a pipe, whose end tells us that the child has ended. */
#include "import/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/spawn.h"

#define PROGRAM "predictd-import"

typedef struct {
    const pd_model_limits *limits;
    int input, output, reason_pipe[2];
    pid_t pid;
    pd_error reason; /* what it wrote to stderr */
} child;

static bool find_program(char path[PATH_MAX], pd_error *err)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof self - sizeof PROGRAM - 1) < 0)
        return pd_fail_errno(err, "cannot find " PROGRAM ": /proc/self/exe");
    snprintf(path, PATH_MAX, "%s/" PROGRAM, dirname(self));
    return true;
}

static bool open_streams(child *c, pd_bytes input, pd_error *err)
{
    c->input = memfd_create("import-input", MFD_CLOEXEC);
    c->output = memfd_create("import-output", MFD_CLOEXEC);
    if (c->input < 0 || c->output < 0 || pipe2(c->reason_pipe, O_CLOEXEC) != 0)
        return pd_fail_errno(err, "cannot start " PROGRAM);
    return pd_file_write_fd(c->input, input.data, input.size, err) && lseek(c->input, 0, SEEK_SET) == 0;
}

/* An ignored SIGCHLD survives exec, and would have the kernel discard the child's status. */
static void keep_exit_statuses(void)
{
    struct sigaction action;

    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
}

static bool start(child *c, const char *path, pd_error *err)
{
    char program[PATH_MAX], limits[100], parent[40];
    char *const argv[] = {program, limits, parent, "--", (char *)path, NULL};

    if (!find_program(program, err))
        return false;
    snprintf(limits, sizeof limits, "--limits=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, c->limits->max_import_mb,
             c->limits->max_unpacked_mb, c->limits->max_nodes, c->limits->max_nesting);
    snprintf(parent, sizeof parent, "--parent=%d", getpid());
    keep_exit_statuses();
    errno = pd_spawn(argv, c->input, c->output, c->reason_pipe[1], &c->pid);
    if (errno != 0)
        return pd_fail_errno(err, "cannot start %s", program);
    close(c->reason_pipe[1]);
    c->reason_pipe[1] = -1;
    return true;
}

/* False if the time ran out before the child ended. */
static bool collect_reason(child *c)
{
    const uint64_t started = pd_now_ns(), timeout_ns = c->limits->import_timeout_ms * PD_MILLISECOND;
    struct pollfd reason = {.fd = c->reason_pipe[0], .events = POLLIN};

    for (uint64_t spent = 0; spent < timeout_ns; spent = pd_now_ns() - started) {
        const struct timespec left = pd_timespec(timeout_ns - spent);
        char text[sizeof c->reason.message];

        if (ppoll(&reason, 1, &left, NULL) <= 0)
            continue;
        ssize_t got = TEMP_FAILURE_RETRY(read(reason.fd, text, sizeof text));
        if (got <= 0)
            return true;
        pd_error_append(&c->reason, "%.*s", (int)got, text);
    }
    return false;
}

static bool await_success(child *c, pd_error *err)
{
    const bool has_ended = collect_reason(c);
    int status;

    if (!has_ended)
        kill(c->pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(c->pid, &status, 0)) < 0)
        return pd_fail_errno(err, "cannot wait for " PROGRAM);
    if (!has_ended)
        return pd_fail(err, PD_BAD_MODEL, "reading it took longer than the limit of %g s; raise import_timeout_ms",
                       (double)c->limits->import_timeout_ms / 1000);
    if (WIFSIGNALED(status))
        return pd_fail(err, PD_BAD_MODEL, PROGRAM " died while reading it (%s); %s", sigdescr_np(WTERMSIG(status)),
                       WTERMSIG(status) == SIGKILL ? "memory may have run out" : "the file may be damaged");
    if (WEXITSTATUS(status) == 0)
        return true;

    const char *line = c->reason.message + strspn(c->reason.message, "=\n"); /* past a sanitizer's banner */
    if (!*line)
        return pd_fail(err, PD_SYSTEM, PROGRAM " ended with status %d", WEXITSTATUS(status));
    return pd_fail(err, WEXITSTATUS(status) == 1 ? PD_BAD_MODEL : PD_SYSTEM, "%.*s", (int)strcspn(line, "\n"), line);
}

static bool run(const char *path, pd_bytes input, const pd_model_limits *limits, pd_bytes *onnx, pd_error *err)
{
    child c = {.limits = limits, .reason_pipe = {-1, -1}};

    *onnx = (pd_bytes){0};
    bool ok = open_streams(&c, input, err) && start(&c, path, err) && await_success(&c, err) &&
              lseek(c.output, 0, SEEK_SET) == 0 && pd_file_read_fd(c.output, limits->max_import_mb * PD_MIB, onnx, err);

    const int streams[] = {c.input, c.output, c.reason_pipe[0], c.reason_pipe[1]};
    for (size_t i = 0; i < PD_COUNT(streams); i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return ok;
}

bool pd_import_file(const char *path, const pd_model_limits *limits, pd_bytes *onnx, pd_error *err)
{
    return run(strcmp(path, "-") == 0 ? "./-" : path, (pd_bytes){0}, limits, onnx, err);
}

bool pd_import_bytes(pd_bytes file, const pd_model_limits *limits, pd_bytes *onnx, pd_error *err)
{
    return run("-", file, limits, onnx, err);
}
