/* bench-echo: a prediction over a socket beside the least that the socket allows, which is
 * an echo of 64 bytes between two processes that poll. Prints JSON. */
#include <arpa/inet.h>
#include <errno.h>
#include <json.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/c/predictd.h"
#include "common/clock.h"
#include "common/histogram.h"
#include "loadtest/bench/samples.h"

enum { MESSAGE = 64, TURNS = 20, CALLS_PER_TURN = 3000, WARM_UP_CALLS = 1000 };

/* Each server polls during its own turn and sleeps during the other's, so two cores are enough. */
#define ECHO_POLL_NS (2 * PD_MILLISECOND)

static bool receive_message(int fd, uint8_t message[MESSAGE], bool may_sleep)
{
    uint64_t began_ns = 0;

    for (unsigned looks = 1;; looks++) {
        ssize_t got = recv(fd, message, MESSAGE, MSG_DONTWAIT);
        if (got >= 0 || errno != EAGAIN)
            return got == MESSAGE;
        if (!may_sleep || looks % 256 != 0)
            continue;
        if (!began_ns)
            began_ns = pd_now_ns();
        else if (pd_now_ns() - began_ns > ECHO_POLL_NS)
            return recv(fd, message, MESSAGE, 0) == MESSAGE;
    }
}

static bool make_tcp_pair(int pair[2])
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof place;
    const int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);

    pair[0] = socket(AF_INET, SOCK_STREAM, 0);

    bool ok = bind(listener, (struct sockaddr *)&place, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&place, &size) == 0 &&
              connect(pair[0], (struct sockaddr *)&place, size) == 0 && (pair[1] = accept(listener, NULL, NULL)) >= 0 &&
              setsockopt(pair[0], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
              setsockopt(pair[1], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0;
    close(listener);
    return ok;
}

/* The server ends when *fd is closed. */
static bool start_echo(bool is_tcp, int *fd, pd_error *err)
{
    uint8_t message[MESSAGE];
    int pair[2];

    if (is_tcp ? !make_tcp_pair(pair) : socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
        return pd_fail_errno(err, "cannot make the echo's sockets");

    pid_t child = fork();
    if (child == 0) {
        close(pair[0]);
        while (receive_message(pair[1], message, true) && send(pair[1], message, MESSAGE, 0) == MESSAGE)
            continue;
        _exit(EXIT_SUCCESS);
    }
    close(pair[1]);
    *fd = pair[0];
    return child > 0 || pd_fail_errno(err, "cannot start the echo");
}

typedef struct {
    int echo;
    pd_model *model;
    bench_samples samples;
} field;

static bool call_echo(field *all, size_t number, pd_error *err)
{
    uint8_t message[MESSAGE] = {(uint8_t)number};

    return (send(all->echo, message, MESSAGE, 0) == MESSAGE && receive_message(all->echo, message, false)) ||
           pd_fail(err, PD_SYSTEM, "the echo failed");
}

static bool call_daemon(field *all, size_t number, pd_error *err)
{
    return pd_predict(all->model, bench_sample(&all->samples, number), all->samples.input_count, err) != NULL;
}

static bool take_turn(bool (*call)(field *, size_t, pd_error *), field *all, pd_histogram *times, pd_error *err)
{
    usleep(3 * ECHO_POLL_NS / PD_MICROSECOND);
    for (size_t number = 0; number < WARM_UP_CALLS + CALLS_PER_TURN; number++) {
        uint64_t began_ns = pd_now_ns();
        if (!call(all, number, err))
            return false;
        if (number >= WARM_UP_CALLS)
            pd_histogram_record(times, pd_now_ns() - began_ns);
    }
    return true;
}

static json_object *describe(const pd_histogram *times)
{
    json_object *result = json_object_new_object();

    json_object_object_add(result, "p50_us",
                           json_object_new_double((double)pd_histogram_percentile(times, 50) / PD_MICROSECOND));
    json_object_object_add(result, "p99_us",
                           json_object_new_double((double)pd_histogram_percentile(times, 99) / PD_MICROSECOND));
    return result;
}

static bool compare(field *all, pd_error *err)
{
    static pd_histogram echo, ours;

    for (int turn = 0; turn < TURNS; turn++)
        if (!take_turn(call_echo, all, &echo, err) || !take_turn(call_daemon, all, &ours, err))
            return false;

    json_object *report = json_object_new_object();
    json_object_object_add(report, "echo", describe(&echo));
    json_object_object_add(report, "predictd", describe(&ours));
    puts(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY));
    json_object_put(report);
    return true;
}

int main(int argc, char *argv[])
{
    if (argc != 3) {
        fputs("usage: bench-echo unix:PATH|tcp:HOST:PORT MODEL_NAME\n", stderr);
        return 2;
    }

    field all = {.echo = -1};
    pd_arena arena = {0};
    pd_error err;
    pd_client *client =
        start_echo(strncmp(argv[1], "tcp:", 4) == 0, &all.echo, &err) ? pd_connect(argv[1], NULL, &err) : NULL;
    bool ok = client && (all.model = pd_model_open(client, argv[2], &err)) &&
              bench_samples_make(&all.samples, &pd_model_describe(all.model)->signature, 1, &arena, &err) &&
              compare(&all, &err);

    if (!ok)
        fprintf(stderr, "bench-echo: %s\n", err.message);
    pd_disconnect(client);
    pd_arena_free(&arena);
    close(all.echo);
    wait(NULL);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
