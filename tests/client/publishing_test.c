/* Publishing weights, and what a restart does to them. */
#include <signal.h>
#include <sys/time.h>

#include "tests/client/fixture.h"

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
    tcase_add_test(tests, handle_that_used_published_weights_refuses_a_restart_that_lost_them);
    tcase_add_loop_test(tests, weights_are_not_published_over_a_restart_that_lost_their_base, 0, 2);
    tcase_add_test(tests, weights_are_published_over_a_restart_that_kept_their_base);
}
