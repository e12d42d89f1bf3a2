#include "loadtest/run.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "loadtest/connection.h"
#include "loadtest/driver.h"
#include "loadtest/quantity.h"

#define PROGRESS_EVERY_NS (250 * PD_MILLISECOND)
#define THREAD_START_NS (2 * PD_MILLISECOND) /* the first request is due when every thread has had this long */

enum {
    OPEN_LOOP_IN_FLIGHT = 64,       /* on a connection; fewer small requests than fill a socket */
    OPEN_LOOP_IN_FLIGHT_ALL = 4096, /* on all, unless there are more connections */
    OTHER_DESCRIPTORS = 16,
};

typedef struct {
    pthread_t id;
    load_driver *driver;
    uint64_t begin_ns;
    const atomic_bool *stop;
} thread;

typedef struct {
    uint64_t at_ns, replies, errors, latency_ns;
} snapshot;

typedef struct {
    load_workload workload;
    thread *threads;
    size_t started;
    uint64_t begin_ns;
    snapshot shown;
} run;

static bool try_once(load_connection *connection, const load_inputs *inputs, pd_error *err)
{
    if (load_connection_call(connection, inputs, err))
        return true;
    return err->code == PD_OVERLOADED || err->code == PD_TIMED_OUT; /* for the run to measure */
}

bool load_prepare(const load_workload *workload, const load_input_options *options, load_inputs *inputs, pd_error *err)
{
    load_connection connection = {0};
    pd_port ports[PD_MAX_PORTS];
    pd_signature signature;
    bool ok = load_connection_open(&connection, workload, NULL, NULL, err) &&
              load_connection_signature(&connection, workload, ports, &signature, err) &&
              load_inputs_make(inputs, &signature, options, err) && try_once(&connection, inputs, err);

    load_connection_close(&connection);
    return ok;
}

static load_workload with_defaults(load_workload workload)
{
    uint64_t share = PD_MAX(OPEN_LOOP_IN_FLIGHT_ALL / workload.connections, 1);

    workload.threads = PD_MIN(workload.threads, workload.connections);
    if (!workload.in_flight)
        workload.in_flight = workload.rate > 0 ? PD_MIN(share, OPEN_LOOP_IN_FLIGHT) : 1;
    return workload;
}

static bool allow_descriptors(const load_workload *workload, pd_error *err)
{
    uint64_t needed = workload->connections + workload->threads + OTHER_DESCRIPTORS;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return pd_fail_errno(err, "cannot read the limit on open files");
    if (limit.rlim_max < needed)
        return pd_fail(err, PD_SYSTEM,
                       "%" PRIu64 " open files are needed, but the limit is %ju; raise it with ulimit -n", needed,
                       (uintmax_t)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 || pd_fail_errno(err, "cannot raise the limit on open files");
}

static bool make_drivers(run *self, const load_inputs *inputs, pd_error *err)
{
    for (size_t i = 0; i < self->workload.threads; i++) {
        self->threads[i].driver = load_driver_new(&self->workload, inputs, i, err);
        if (!self->threads[i].driver) {
            pd_error_prefix(err, "cannot set up %" PRIu64 " connections", self->workload.connections);
            return false;
        }
    }
    return true;
}

static void *drive(void *argument)
{
    thread *self = argument;

    prctl(PR_SET_TIMERSLACK, 1UL); /* or every sleep may overrun by 50 us */
    load_driver_run(self->driver, self->begin_ns, self->stop);
    return NULL;
}

static bool start_threads(run *self, atomic_bool *stop, pd_error *err)
{
    self->begin_ns = self->shown.at_ns = pd_now_ns() + self->workload.threads * THREAD_START_NS;
    for (; self->started < self->workload.threads; self->started++) {
        thread *next = &self->threads[self->started];

        next->begin_ns = self->begin_ns;
        next->stop = stop;
        errno = pthread_create(&next->id, NULL, drive, next);
        if (errno) {
            *stop = true;
            return pd_fail_errno(err, "cannot start a thread");
        }
    }
    return true;
}

static snapshot take_snapshot(const run *self)
{
    snapshot total = {.at_ns = pd_now_ns()};

    for (size_t i = 0; i < self->started; i++) {
        const load_progress *progress = &load_driver_tally(self->threads[i].driver)->progress;
        total.replies += progress->replies;
        total.errors += progress->errors;
        total.latency_ns += progress->latency_ns;
    }
    return total;
}

static void show_progress(run *self)
{
    const snapshot now = take_snapshot(self), before = self->shown;
    const load_workload *workload = &self->workload;
    double replies = (double)(now.replies - before.replies);
    double measured_ns = (double)now.at_ns - (double)(self->begin_ns + workload->warmup_ns);

    if (now.at_ns <= before.at_ns)
        return;
    if (measured_ns < 0)
        fputs("\r\33[Kwarming up", stderr);
    else
        fprintf(stderr, "\r\33[K%.1f of %g s", measured_ns / PD_SECOND, (double)workload->duration_ns / PD_SECOND);
    fprintf(stderr, ": %s replies/s, mean %s, %s errors",
            load_format_number(replies * PD_SECOND / (double)(now.at_ns - before.at_ns)).text,
            replies > 0 ? load_format_time((double)(now.latency_ns - before.latency_ns) / replies).text : "unknown",
            load_format_number((double)now.errors).text);
    self->shown = now;
}

static bool join_within(pthread_t id, uint64_t longest_ns)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);

    const struct timespec deadline = pd_timespec((uint64_t)now.tv_sec * PD_SECOND + (uint64_t)now.tv_nsec + longest_ns);
    return pthread_timedjoin_np(id, NULL, &deadline) == 0;
}

static void join_threads(run *self)
{
    bool has_terminal = isatty(STDERR_FILENO);

    for (size_t i = 0; i < self->started; i++) {
        if (!has_terminal)
            pthread_join(self->threads[i].id, NULL);
        while (has_terminal && !join_within(self->threads[i].id, PROGRESS_EVERY_NS))
            show_progress(self);
    }
    if (has_terminal)
        fputs("\r\33[K", stderr);
}

bool load_run(const load_workload *workload, const load_inputs *inputs, atomic_bool *stop, load_result *result,
              pd_error *err)
{
    run self = {.workload = with_defaults(*workload)};

    self.threads = calloc(self.workload.threads, sizeof *self.threads);
    if (!self.threads)
        return pd_fail_memory(err);

    bool ok =
        allow_descriptors(&self.workload, err) && make_drivers(&self, inputs, err) && start_threads(&self, stop, err);
    join_threads(&self);
    memset(result, 0, sizeof *result);
    for (size_t i = 0; i < self.workload.threads; i++) {
        ok = ok && load_result_merge(result, &load_driver_tally(self.threads[i].driver)->result, err);
        load_driver_free(self.threads[i].driver);
    }
    result->rate = workload->rate; /* the threads' shares add up with rounding errors */
    free(self.threads);
    return ok;
}
