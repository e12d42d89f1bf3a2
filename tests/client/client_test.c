/* libpredictd against the real daemon, at $PREDICTD_ADDRESS. test_c_client.py makes the models. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/c/predictd.h"
#include "common/util.h"
#include "tests/support/test.h"

enum { WIDTH = 3, MANY_ROWS = 200000 }; /* many times the size of a ring or a socket's buffer */

static pd_error err;
static pid_t daemon_pid;
static int lifeline;
static pd_client *client;
static pd_model *model;
static const char *flags[4]; /* for the daemon */
static float many[MANY_ROWS * WIDTH];

/* Serves `file` as "m" from a link named `path`. */
static void start_daemon(const char *file, const char *path)
{
    char parent_fd[32], argument[64], ready[8];
    int pair[2];

    unlink(path);
    ck_assert_int_eq(symlink(file, path), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    snprintf(parent_fd, sizeof parent_fd, "--parent-fd=%d", pair[1]);
    snprintf(argument, sizeof argument, "m=%s", path);
    daemon_pid = fork();
    if (daemon_pid == 0) {
        const char *program = getenv("PREDICTD");
        close(pair[0]);
        if (program)
            execl(program, program, "--listen", getenv("PREDICTD_ADDRESS"), parent_fd, argument, "adder.onnx", flags[0],
                  flags[1], flags[2], flags[3], NULL);
        _exit(EXIT_FAILURE);
    }
    close(pair[1]);
    lifeline = pair[0];
    ck_assert_int_gt(read(lifeline, ready, sizeof ready), 0);
}

static void stop_daemon(int signal)
{
    int status;

    kill(daemon_pid, signal);
    ck_assert_int_eq(waitpid(daemon_pid, &status, 0), daemon_pid);
    ck_assert(signal == SIGKILL || status == 0);
    close(lifeline);
}

static void freeze_daemon(void)
{
    kill(daemon_pid, SIGSTOP);
    ck_assert_int_eq(waitpid(daemon_pid, NULL, WUNTRACED), daemon_pid);
}

static void connect_with(const pd_options *options)
{
    pd_disconnect(client);
    assert_ok(client = pd_connect(NULL, options, &err), err);
    assert_ok(model = pd_model_open(client, "m", &err), err);
}

static void set_up(void)
{
    for (size_t i = 0; i < PD_COUNT(many); i++)
        many[i] = (float)i - 4;
    start_daemon("double.onnx", "served.onnx");
    connect_with(NULL);
}

static void tear_down(void)
{
    pd_disconnect(client);
    stop_daemon(SIGTERM);
}

static pd_tensor rows_at(size_t first, size_t count)
{
    return (pd_tensor){PD_FLOAT32, {2, {(int64_t)count, WIDTH}}, many + first * WIDTH};
}

static bool is_scaled(const pd_result *result, pd_tensor input, float factor)
{
    const float *x = input.data, *y = result->outputs[1].data;
    const bool *sign = result->outputs[0].data;

    if (result->output_count != 2 || result->outputs[1].shape.dims[0] != input.shape.dims[0] ||
        (uintptr_t)y % sizeof *y)
        return false;
    for (int64_t i = 0; i < input.shape.dims[0] * WIDTH; i++)
        if (y[i] != factor * x[i] || sign[i] != (x[i] > 0))
            return false;
    return true;
}

static void assert_predicts(pd_tensor input, float factor)
{
    const pd_result *result = pd_predict(model, &input, 1, &err);

    ck_assert_msg(result, "%s", err.message);
    ck_assert(is_scaled(result, input, factor));
}

static void assert_fails(pd_tensor input, pd_code code, const char *words)
{
    ck_assert_ptr_null(pd_predict(model, &input, 1, &err));
    ck_assert_msg(err.code == code, "code %d: %s", err.code, err.message);
    assert_mentions(err, words);
}

static pd_ticket submit(pd_tensor input)
{
    pd_ticket ticket = pd_submit(model, &input, 1, &err);

    assert_ok(ticket, err);
    return ticket;
}

static void assert_collects(pd_ticket ticket, pd_tensor input)
{
    const pd_result *result = pd_collect(client, ticket, &err);

    ck_assert_msg(result, "%s", err.message);
    ck_assert(is_scaled(result, input, 2));
}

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

static bool may_publish(void)
{
    return strncmp(pd_client_address(client), "tcp:", 4) != 0;
}

static const pd_model_info *publish_factor(pd_client *learner, double value, pd_update update)
{
    update.weights = &(pd_weight_update){"factor", {PD_FLOAT64, {0}, &value}};
    update.weight_count = 1;
    return pd_publish(learner, "m", &update, &err);
}

START_TEST(handle_that_used_published_weights_refuses_a_restart_that_lost_them)
{
    const pd_model_info *published = publish_factor(client, 5, (pd_update){0});

    if (!may_publish()) {
        ck_assert(!published && err.code == PD_DENIED);
        return;
    }
    assert_ok(published, err);
    ck_assert_uint_eq(published->version, 2);
    assert_predicts(rows_at(0, 2), 5);
    stop_daemon(SIGTERM);
    ck_assert_int_eq(utimes("double.onnx", NULL), 0); /* as copying it again would */
    start_daemon("double.onnx", "served.onnx");
    utimes("double.onnx", (struct timeval[]){{2000}, {2000}});
    assert_fails(rows_at(0, 1), PD_BAD_MODEL, "older version");
}
END_TEST

START_TEST(weights_are_not_published_over_a_restart_that_lost_their_base)
{
    pd_client *other = pd_connect(NULL, NULL, &err);
    const pd_update part = {.graph = _i ? pd_model_describe(model)->graph : 0};

    if (may_publish()) {
        assert_ok(publish_factor(other, 5, part), err);
        assert_predicts(rows_at(0, 2), 5);
        stop_daemon(SIGKILL);
        start_daemon("double.onnx", "served.onnx");
        for (int attempt = 0; attempt < 4; attempt++) { /* by the one that published it, and one that only used it */
            ck_assert(!publish_factor(attempt % 2 ? client : other, 7, part) && err.code == PD_BAD_MODEL);
            assert_mentions(err, "publish the whole model");
        }
        assert_ok(model = pd_model_open(client, "m", &err), err);
        assert_predicts(rows_at(0, 2), 2);
        assert_ok(publish_factor(other, 7, (pd_update){.base = &pd_model_describe(model)->identity}), err);
        assert_predicts(rows_at(0, 2), 7);
    }
    pd_disconnect(other);
}
END_TEST

START_TEST(weights_are_published_over_a_restart_that_kept_their_base)
{
    stop_daemon(SIGKILL);
    start_daemon("double.onnx", "served.onnx");
    ck_assert_msg(!publish_factor(client, 5, (pd_update){0}) == !may_publish(), "%s", err.message);
    assert_predicts(rows_at(0, 2), may_publish() ? 5 : 2);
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
    tcase_add_test(tests, overloaded_daemon_is_spared_requests_until_the_backlog_moves);
    tcase_add_test(tests, request_of_another_shape_still_reaches_an_overloaded_daemon);
    tcase_add_test(tests, timeout_even_halfway_through_a_frame_leaves_the_client_usable);
    tcase_add_test(tests, interrupted_wait_keeps_its_ticket);
    tcase_add_loop_test(tests, killed_daemon_fails_calls_until_it_is_back, PD_WAIT_AUTO, PD_WAIT_SLEEP + 1);
    tcase_add_loop_test(tests, first_call_after_a_restart_succeeds, 0, 2);
    tcase_add_test(tests, handle_accepts_a_later_version_but_no_other_model);
    tcase_add_test(tests, episode_keeps_and_resets_its_state_until_it_is_closed);
    tcase_add_test(tests, step_repeated_after_a_timeout_is_applied_once);
    tcase_add_test(tests, episode_lost_in_a_restart_fails_until_it_is_reset);
    tcase_add_test(tests, handle_that_used_published_weights_refuses_a_restart_that_lost_them);
    tcase_add_loop_test(tests, weights_are_not_published_over_a_restart_that_lost_their_base, 0, 2);
    tcase_add_test(tests, weights_are_published_over_a_restart_that_kept_their_base);
    tcase_add_test(tests, forked_child_gets_a_connection_of_its_own);
    tcase_add_test(tests, clients_killed_at_any_instant_leave_no_connection);
}
