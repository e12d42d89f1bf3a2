/* Episodes, through resets, time-outs and restarts. */
#include <signal.h>

#include "tests/client/fixture.h"

static pd_episode *open_adder(void)
{
    const pd_episode_options options = {.rows = 2, .state = &(pd_state_pair){"total", "next"}, .state_count = 1};
    pd_model *adder = pd_model_open(client, "adder", &err);
    pd_episode *episode = adder ? pd_episode_open(adder, &options, &err) : NULL;

    assert_ok(episode, err);
    return episode;
}

static const pd_result *add(pd_episode *episode, float amount)
{
    const float x[2 * WIDTH] = {amount, 0, 0, amount};

    return pd_step(episode, &(pd_tensor){PD_FLOAT32, {2, {2, WIDTH}}, x}, 1, NULL, &err);
}

static void assert_totals(const pd_result *result, float first, float second)
{
    ck_assert_msg(result, "%s", err.message);
    ck_assert_uint_eq(result->output_count, 1);
    ck_assert_float_eq(((const float *)result->outputs->data)[0], first);
    ck_assert_float_eq(((const float *)result->outputs->data)[WIDTH], second);
}

static void time_out_adding(pd_episode *episode, float amount)
{
    freeze_daemon();
    pd_set_timeout(client, 20000);
    ck_assert(!add(episode, amount) && err.code == PD_TIMED_OUT);
    pd_set_timeout(client, 0);
    kill(daemon_pid, SIGCONT);
}

START_TEST(episode_keeps_and_resets_its_state_until_it_is_closed)
{
    pd_episode *episode = open_adder();

    assert_totals(add(episode, 1), 1, 1);
    assert_totals(add(episode, 2), 3, 3);
    pd_episode_reset(episode, (bool[]){false, true});
    ck_assert_ptr_null(pd_step(episode, (pd_tensor[]){rows_at(0, 1)}, 1, NULL, &err));
    assert_totals(add(episode, 4), 7, 4);
    pd_episode_reset(episode, NULL);
    assert_totals(add(episode, 5), 5, 5);
    ck_assert_uint_eq(pd_get_status(client, &err)->episodes, 1);
    pd_episode_close(episode);
    ck_assert_uint_eq(pd_get_status(client, &err)->episodes, 0);
}
END_TEST

START_TEST(step_repeated_after_a_timeout_is_applied_once)
{
    pd_episode *episode = open_adder();

    assert_totals(add(episode, 1), 1, 1);
    time_out_adding(episode, 10);
    assert_totals(add(episode, 10), 11, 11);
    assert_totals(add(episode, 10), 21, 21);
    time_out_adding(episode, 100);
    pd_episode_reset(episode, NULL);
    assert_totals(add(episode, 2), 2, 2);
    pd_episode_close(episode);
}
END_TEST

START_TEST(episode_lost_in_a_restart_fails_until_it_is_reset)
{
    pd_episode *episode = open_adder();

    assert_totals(add(episode, 1), 1, 1);
    stop_daemon(SIGKILL);
    start_daemon("double.onnx", "served.onnx");
    for (int attempt = 0; attempt < 2; attempt++)
        ck_assert(!add(episode, 1) && err.code == PD_BAD_EPISODE);
    pd_episode_reset(episode, NULL);
    assert_totals(add(episode, 3), 3, 3);
    pd_episode_close(episode);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, episode_keeps_and_resets_its_state_until_it_is_closed);
    tcase_add_test(tests, step_repeated_after_a_timeout_is_applied_once);
    tcase_add_test(tests, episode_lost_in_a_restart_fails_until_it_is_reset);
}
