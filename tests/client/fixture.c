#include "tests/client/fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

pd_error err;
pid_t daemon_pid;
pd_client *client;
pd_model *model;
const char *flags[4];
float many[MANY_ROWS * WIDTH];

static int lifeline;

void start_daemon(const char *file, const char *path)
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

void stop_daemon(int signal)
{
    int status;

    kill(daemon_pid, signal);
    ck_assert_int_eq(waitpid(daemon_pid, &status, 0), daemon_pid);
    ck_assert(signal == SIGKILL || status == 0);
    close(lifeline);
}

void freeze_daemon(void)
{
    kill(daemon_pid, SIGSTOP);
    ck_assert_int_eq(waitpid(daemon_pid, NULL, WUNTRACED), daemon_pid);
}

void connect_with(const pd_options *options)
{
    pd_disconnect(client);
    assert_ok(client = pd_connect(NULL, options, &err), err);
    assert_ok(model = pd_model_open(client, "m", &err), err);
}

void set_up(void)
{
    for (size_t i = 0; i < PD_COUNT(many); i++)
        many[i] = (float)i - 4;
    start_daemon("double.onnx", "served.onnx");
    connect_with(NULL);
}

void tear_down(void)
{
    pd_disconnect(client);
    stop_daemon(SIGTERM);
}

pd_tensor rows_at(size_t first, size_t count)
{
    return (pd_tensor){PD_FLOAT32, {2, {(int64_t)count, WIDTH}}, many + first * WIDTH};
}

bool is_scaled(const pd_result *result, pd_tensor input, float factor)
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

void assert_predicts(pd_tensor input, float factor)
{
    const pd_result *result = pd_predict(model, &input, 1, &err);

    ck_assert_msg(result, "%s", err.message);
    ck_assert(is_scaled(result, input, factor));
}

void assert_fails(pd_tensor input, pd_code code, const char *words)
{
    ck_assert_ptr_null(pd_predict(model, &input, 1, &err));
    ck_assert_msg(err.code == code, "code %d: %s", err.code, err.message);
    assert_mentions(err, words);
}

pd_ticket submit(pd_tensor input)
{
    pd_ticket ticket = pd_submit(model, &input, 1, &err);

    assert_ok(ticket, err);
    return ticket;
}

void assert_collects(pd_ticket ticket, pd_tensor input)
{
    const pd_result *result = pd_collect(client, ticket, &err);

    ck_assert_msg(result, "%s", err.message);
    ck_assert(is_scaled(result, input, 2));
}
