/* Backing off from a daemon that is overloaded. */
#include <signal.h>

#include "tests/client/fixture.h"

static uint64_t refusals_by_daemon(void)
{
    const pd_status *status = pd_get_status(client, &err);

    assert_ok(status, err);
    ck_assert_str_eq(status->models[1].name, "m");
    return status->models[1].errors;
}

static void assert_is_refused(pd_tensor input)
{
    ck_assert(!pd_collect(client, submit(input), &err) && err.code == PD_OVERLOADED);
    ck_assert_ptr_nonnull(strstr(err.message, "max_queue"));
}

/* Four requests wait for a batch, which fills their queue, and a fifth is refused. */
static void overload(pd_ticket waiting[4])
{
    static const char *const until_full[] = {"--policy=fixed", "--window-us=10000000", "--max-batch=6",
                                             "--max-queue=4"};

    stop_daemon(SIGKILL);
    memcpy(flags, until_full, sizeof flags);
    start_daemon("double.onnx", "served.onnx");
    memset(flags, 0, sizeof flags);
    connect_with(&(pd_options){.timeout_us = 1000000000});
    for (size_t i = 0; i < 4; i++)
        waiting[i] = submit(rows_at(i, 1));
    assert_is_refused(rows_at(0, 1));
}

START_TEST(overloaded_daemon_is_spared_requests_until_the_backlog_moves)
{
    pd_ticket waiting[4];

    overload(waiting);
    for (int i = 0; i < 50; i++)
        assert_is_refused(rows_at(0, 1));
    ck_assert_uint_eq(refusals_by_daemon(), 1);

    pd_forget(client, waiting[0]);
    assert_is_refused(rows_at(0, 1));
    ck_assert_uint_eq(refusals_by_daemon(), 1);

    pd_forget(client, waiting[1]);
    assert_is_refused(rows_at(0, 1));
    ck_assert_uint_eq(refusals_by_daemon(), 2);
}
END_TEST

START_TEST(request_of_another_shape_still_reaches_an_overloaded_daemon)
{
    pd_ticket waiting[4];

    overload(waiting);
    assert_is_refused(rows_at(0, 2));
    ck_assert_uint_eq(refusals_by_daemon(), 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, overloaded_daemon_is_spared_requests_until_the_backlog_moves);
    tcase_add_test(tests, request_of_another_shape_still_reaches_an_overloaded_daemon);
}
