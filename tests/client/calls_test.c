/* Calls and tickets, and the waits that end early. */
#include <poll.h>
#include <signal.h>

#include "tests/client/fixture.h"

START_TEST(requests_of_any_size_are_answered_however_it_waits)
{
    connect_with(&(pd_options){.wait = (pd_wait_mode)_i});
    for (size_t rows = 0; rows < 6; rows++)
        assert_predicts(rows_at(rows, rows), 2);
    assert_predicts(rows_at(0, MANY_ROWS), 2);
}
END_TEST

START_TEST(result_can_be_the_next_input)
{
    pd_tensor state = rows_at(2, 1);

    for (int step = 0; step < 10; step++)
        state = pd_predict(model, &state, 1, &err)->outputs[1];
    ck_assert_float_eq(*(const float *)state.data, 2 * 1024);
}
END_TEST

START_TEST(tickets_are_collected_in_any_order)
{
    static pd_ticket tickets[3000];

    for (size_t i = 0; i < PD_COUNT(tickets); i++)
        tickets[i] = submit(rows_at(i, 1 + i % 3));
    assert_predicts(rows_at(7, 1), 2);
    pd_forget(client, tickets[0]);
    for (size_t i = PD_COUNT(tickets) - 1; i > 0; i--)
        assert_collects(tickets[i], rows_at(i, 1 + i % 3));
    ck_assert_uint_eq(pd_next_ready(client), 0);
    ck_assert_ptr_null(pd_collect(client, tickets[1], &err));
    assert_mentions(err, "not outstanding");
}
END_TEST

START_TEST(submitting_more_than_the_daemon_holds_does_not_deadlock)
{
    pd_ticket tickets[12];

    for (size_t i = 0; i < PD_COUNT(tickets); i++)
        tickets[i] = submit(rows_at(0, MANY_ROWS));
    for (size_t i = 0; i < PD_COUNT(tickets); i++)
        assert_collects(tickets[i], rows_at(0, MANY_ROWS));
}
END_TEST

START_TEST(descriptor_wakes_an_event_loop)
{
    freeze_daemon();

    pd_ticket ticket = submit(rows_at(0, 1));
    struct pollfd wake_up = {pd_sleep_descriptor(client), POLLIN};
    ck_assert(!pd_is_ready(client, ticket));
    kill(daemon_pid, SIGCONT);
    ck_assert_int_eq(poll(&wake_up, 1, -1), 1);
    pd_woke(client);
    ck_assert_uint_eq(pd_next_ready(client), ticket);
}
END_TEST

START_TEST(refusal_leaves_the_client_usable)
{
    assert_fails((pd_tensor){PD_FLOAT32, {2, {1, 4}}, many}, PD_BAD_INPUT, "[N, 3]");
    assert_fails((pd_tensor){PD_FLOAT32, {2, {-1, 3}}, many}, PD_BAD_INPUT, "invalid");
    ck_assert_ptr_null(pd_model_open(client, "other", &err));
    ck_assert_int_eq(err.code, PD_UNKNOWN_MODEL);
    assert_predicts(rows_at(0, 1), 2);
}
END_TEST

START_TEST(timeout_even_halfway_through_a_frame_leaves_the_client_usable)
{
    freeze_daemon();
    pd_set_timeout(client, 5000);
    assert_fails(rows_at(0, 1), PD_TIMED_OUT, "5000 us");
    assert_fails(rows_at(0, MANY_ROWS), PD_TIMED_OUT, "5000 us");
    assert_fails(rows_at(0, 1), PD_TIMED_OUT, "5000 us");
    kill(daemon_pid, SIGCONT);
    pd_set_timeout(client, 0);
    assert_predicts(rows_at(5, 2), 2);
    ck_assert_uint_eq(pd_connection_number(client), 1);
}
END_TEST

static bool while_true(void *flag)
{
    return *(bool *)flag;
}

START_TEST(interrupted_wait_keeps_its_ticket)
{
    bool is_patient = true;

    connect_with(&(pd_options){.keep_waiting = while_true, .context = &is_patient});
    freeze_daemon();

    pd_ticket ticket = submit(rows_at(1, 1));
    is_patient = false;
    ck_assert_ptr_null(pd_collect(client, ticket, &err));
    ck_assert_int_eq(err.code, PD_INTERRUPTED);
    is_patient = true;
    kill(daemon_pid, SIGCONT);
    assert_collects(ticket, rows_at(1, 1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, requests_of_any_size_are_answered_however_it_waits, PD_WAIT_AUTO, PD_WAIT_SLEEP + 1);
    tcase_add_test(tests, result_can_be_the_next_input);
    tcase_add_test(tests, tickets_are_collected_in_any_order);
    tcase_add_test(tests, submitting_more_than_the_daemon_holds_does_not_deadlock);
    tcase_add_test(tests, descriptor_wakes_an_event_loop);
    tcase_add_test(tests, refusal_leaves_the_client_usable);
    tcase_add_test(tests, timeout_even_halfway_through_a_frame_leaves_the_client_usable);
    tcase_add_test(tests, interrupted_wait_keeps_its_ticket);
}
