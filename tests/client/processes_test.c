/* Daemons that restart, and clients that fork or are killed. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/fixture.h"

START_TEST(killed_daemon_fails_calls_until_it_is_back)
{
    connect_with(&(pd_options){.wait = (pd_wait_mode)_i});
    freeze_daemon();

    pd_ticket ticket = submit(rows_at(0, 1));
    stop_daemon(SIGKILL);
    ck_assert_ptr_null(pd_collect(client, ticket, &err));
    ck_assert_int_eq(err.code, PD_UNAVAILABLE);
    assert_fails(rows_at(0, 1), PD_UNAVAILABLE, "no daemon listens");
    start_daemon("double.onnx", "served.onnx");
    assert_predicts(rows_at(0, 1), 2);
}
END_TEST

START_TEST(first_call_after_a_restart_succeeds)
{
    stop_daemon(_i ? SIGKILL : SIGTERM);
    start_daemon("double.onnx", "moved.onnx");
    assert_predicts(rows_at(0, 1), 2);
}
END_TEST

START_TEST(handle_accepts_a_later_version_but_no_other_model)
{
    stop_daemon(SIGTERM);
    start_daemon("older.onnx", "served.onnx");
    assert_fails(rows_at(0, 1), PD_BAD_MODEL, "older version");
    stop_daemon(SIGTERM);
    start_daemon("newer.onnx", "elsewhere.onnx");
    assert_fails(rows_at(0, 1), PD_BAD_MODEL, "different model");
    stop_daemon(SIGTERM);
    start_daemon("newer.onnx", "served.onnx");
    assert_predicts(rows_at(0, 1), 3);
}
END_TEST

START_TEST(forked_child_gets_a_connection_of_its_own)
{
    pd_ticket ticket = submit(rows_at(1, 1));
    pid_t child = fork();
    bool ok = true;
    int status;

    for (size_t i = 0; i < 200; i++) {
        pd_tensor input = rows_at(child ? i : 1000 + i, 1);
        const pd_result *result = pd_predict(model, &input, 1, &err);
        ok = ok && result && is_scaled(result, input, 2);
    }
    if (child == 0)
        _exit(!ok);
    ck_assert(ok && waitpid(child, &status, 0) == child && status == 0);
    assert_collects(ticket, rows_at(1, 1));
}
END_TEST

START_TEST(clients_killed_at_any_instant_leave_no_connection)
{
    uint64_t seed = 1;

    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            while (pd_predict(model, (pd_tensor[]){rows_at(0, i % 2 ? 1 : MANY_ROWS)}, 1, &err))
                continue;
            _exit(EXIT_FAILURE);
        }
        usleep((useconds_t)(next_random(&seed) % 4000));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_predicts(rows_at(0, 2), 2);
    }
    while (pd_get_status(client, &err)->workers[0].connections > 1)
        usleep(1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, killed_daemon_fails_calls_until_it_is_back, PD_WAIT_AUTO, PD_WAIT_SLEEP + 1);
    tcase_add_loop_test(tests, first_call_after_a_restart_succeeds, 0, 2);
    tcase_add_test(tests, handle_accepts_a_later_version_but_no_other_model);
    tcase_add_test(tests, forked_child_gets_a_connection_of_its_own);
    tcase_add_test(tests, clients_killed_at_any_instant_leave_no_connection);
}
