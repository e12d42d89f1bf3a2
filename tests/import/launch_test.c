#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "import/launch.h"
#include "tests/support/test.h"

/* IR version 8, a graph whose output "x" is its input, and opset 17. */
static uint8_t tiny_model[] = "\x08\x08\x3a\x0a\x5a\x03\x0a\x01x\x62\x03\x0a\x01x\x42\x02\x10\x11";

static pd_error err;
static pd_bytes out;
static pd_model_limits limits;

static void set_up(void)
{
    setenv("REAL_PROGRAM", REAL_PROGRAM, true);
    limits = pd_default_model_limits;
}

static void tear_down(void)
{
    free(out.data);
    out = (pd_bytes){0};
}

static int lowest_free_descriptor(void)
{
    const int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

START_TEST(bytes_come_back_as_a_model_even_with_sigchld_ignored)
{
    signal(SIGCHLD, SIG_IGN);
    assert_ok(pd_import_bytes((pd_bytes){tiny_model, sizeof tiny_model - 1}, &limits, &out, &err), err);
    ck_assert_ptr_nonnull(memmem(out.data, out.size, "\x5a\x03\x0a\x01x", 5));
}
END_TEST

START_TEST(refusal_is_one_line_without_the_path)
{
    static const char *const paths[] = {"absent.onnx", "--help", "-"};

    ck_assert(!pd_import_file(paths[_i], &limits, &out, &err));
    ck_assert_int_eq(err.code, PD_BAD_MODEL);
    ck_assert_str_eq(err.message, "cannot open it: No such file or directory");
}
END_TEST

START_TEST(memory_limit_reaches_the_child)
{
    const pd_bytes large = {calloc(3, PD_MIB), 3 * PD_MIB};

    limits.max_import_mb = 2;
    ck_assert(!pd_import_bytes(large, &limits, &out, &err));
    assert_mentions(err, "limit of 2 MiB");
    free(large.data);
}
END_TEST

START_TEST(crash_is_reported)
{
    ck_assert(!pd_import_file("crash", &limits, &out, &err));
    assert_mentions(err, "Segmentation fault");
}
END_TEST

START_TEST(hang_is_ended_and_leaves_nothing_behind)
{
    const int first_free = lowest_free_descriptor();

    limits.import_timeout_ms = 50;
    ck_assert(!pd_import_file("hang", &limits, &out, &err));
    assert_mentions(err, "longer than the limit of 0.05 s");
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    ck_assert_int_eq(lowest_free_descriptor(), first_free);
}
END_TEST

START_TEST(child_inherits_no_descriptors)
{
    ck_assert_int_eq(dup2(STDERR_FILENO, 50), 50);
    assert_ok(pd_import_file("descriptors", &limits, &out, &err), err);
    ck_assert_str_eq((char *)out.data, "0\n1\n2\n3\n"); /* the last is the listing's own */
}
END_TEST

START_TEST(child_inherits_no_blocked_or_ignored_signals)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGPIPE, SIG_IGN);
    assert_ok(pd_import_file("signals", &limits, &out, &err), err);

    const char *blocked = strstr((char *)out.data, "SigBlk:"), *ignored = strstr((char *)out.data, "SigIgn:");
    ck_assert(blocked && ignored);
    ck_assert_uint_eq(strtoull(blocked + strlen("SigBlk:"), NULL, 16), 0);
    ck_assert_uint_eq(strtoull(ignored + strlen("SigIgn:"), NULL, 16) & 1U << (SIGPIPE - 1), 0);
}
END_TEST

START_TEST(child_dies_with_its_parent)
{
    char folder[] = "/tmp/predictd-test-XXXXXX";
    int status;

    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && mkfifo("endless", 0600) == 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t parent = fork();
    if (parent == 0)
        _exit(pd_import_file("endless", &limits, &out, &err));

    const int writer = open("endless", O_WRONLY); /* returns once the child is reading */
    unlink("endless");
    rmdir(folder);
    kill(parent, SIGKILL);
    waitpid(parent, NULL, 0);
    ck_assert_int_gt(wait(&status), 0);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    close(writer);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, bytes_come_back_as_a_model_even_with_sigchld_ignored);
    tcase_add_loop_test(tests, refusal_is_one_line_without_the_path, 0, 3);
    tcase_add_test(tests, memory_limit_reaches_the_child);
    tcase_add_test(tests, crash_is_reported);
    tcase_add_test(tests, hang_is_ended_and_leaves_nothing_behind);
    tcase_add_test(tests, child_inherits_no_descriptors);
    tcase_add_test(tests, child_inherits_no_blocked_or_ignored_signals);
    tcase_add_test(tests, child_dies_with_its_parent);
}
