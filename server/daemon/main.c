#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/util.h"
#include "daemon/daemon.h"

static void prepare_process(void)
{
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);       /* the log may be a pipe */
    unsetenv("UV_THREADPOOL_SIZE"); /* loading counts on the default, to leave a thread for compiling */

    /* Left to itself, glibc raises both thresholds and then keeps freed models and buffers. */
    mallopt(M_MMAP_THRESHOLD, (int)(2 * PD_MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(4 * PD_MIB));

    /* With a heap for each thread, their cached blocks slowly spread over more pages, and malloc_trim() leaves the tops
     * alone. Workers serve from their pools, so they seldom meet this heap's lock. */
    mallopt(M_ARENA_MAX, 1);

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int argc, char *argv[])
{
    pd_flags flags;
    pd_error err;

    prepare_process();

    bool ok = pd_flags_parse(argc, argv, &flags, &err);
    if (ok)
        ok = pd_daemon_run(&flags);
    else
        pd_log(PD_LOG_ERROR, "%s", err.message);
    pd_flags_free(&flags);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
