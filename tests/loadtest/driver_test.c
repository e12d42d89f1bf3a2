/* Runs the driver in simulated time: this file stands in for the clock, the connections and the poller. */
#include <math.h>
#include <utlist.h>

#include "common/clock.h"
#include "loadtest/driver.h"
#include "loadtest/poller.h"
#include "loadtest/schedule.h"
#include "tests/support/test.h"

#define BEGIN_NS (100 * PD_SECOND)
#define CLOCK_READ_NS 20

static struct {
    uint64_t now_ns;
    uint64_t delay_ns, spread_ns; /* a reply takes the first, and some thousandths of the second */
    uint64_t stall_ns, resume_ns; /* nothing is answered between these */
    bool stall_blocks;            /* nor can anything be sent */
    uint64_t send_ns;             /* of the generator's own time */
    uint64_t oversleep_ns, stop_ns;
    uint64_t refuse_every, sent;
    load_connection *connections;
    size_t connection_count, most_in_flight;
    bool (*on_wait)(void *);
    void *context;
} world;

static load_workload workload;
static load_result result;
static atomic_bool stop;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!world.connections) /* Check's own */
        return __real_clock_gettime(clock, time);
    world.now_ns += CLOCK_READ_NS;
    stop = world.now_ns >= world.stop_ns;
    *time = pd_timespec(world.now_ns);
    return 0;
}

static uint64_t after_stall(uint64_t at_ns)
{
    return at_ns >= world.stall_ns && at_ns < world.resume_ns ? world.resume_ns : at_ns;
}

bool load_connection_open(load_connection *connection, const load_workload *unused, bool (*on_wait)(void *),
                          void *context, pd_error *err)
{
    connection->address = "unix:simulated";
    world.on_wait = on_wait;
    world.context = context;
    return true;
}

/* A ticket is the time of its reply. */
bool load_connection_send(load_request *request, load_feed *feed, pd_error *err)
{
    load_connection *connection = request->connection;

    world.now_ns += world.send_ns;
    if (world.stall_blocks && after_stall(world.now_ns) > world.now_ns) {
        world.on_wait(world.context);
        world.now_ns = PD_MIN(world.resume_ns, world.now_ns + workload.timeout_ns);
        if (world.now_ns < world.resume_ns)
            return pd_fail(err, PD_TIMED_OUT, "no room");
    }
    request->ticket =
        after_stall(world.now_ns + world.delay_ns + world.spread_ns * (world.sent++ * 617 % 1000 + 1) / 1000);
    DL_APPEND2(connection->requests, request, earlier, later);
    connection->in_flight++;
    world.most_in_flight = PD_MAX(world.most_in_flight, connection->in_flight);
    return true;
}

void load_connection_abandon(load_request *request)
{
    DL_DELETE2(request->connection->requests, request, earlier, later);
    request->connection->in_flight--;
}

load_request *load_connection_receive(load_connection *connection, const pd_result **reply, pd_error *err)
{
    static const pd_result answer = {.queue_ns = 100, .compute_ns = 300, .batch_rows = 4};
    load_request *request = connection->requests;

    while (request && request->ticket > world.now_ns)
        request = request->later;
    if (!request)
        return NULL;
    load_connection_abandon(request);
    *reply = world.refuse_every && world.sent % world.refuse_every == 0 ? NULL : &answer;
    *err = (pd_error){PD_OVERLOADED, "full"};
    return request;
}

void load_connection_close(load_connection *connection)
{
    ck_assert_uint_eq(connection->in_flight, 0);
}

bool load_poller_init(load_poller *poller, load_connection connections[], size_t count, pd_arena *arena, pd_error *err)
{
    world.connections = connections;
    world.connection_count = count;
    poller->candidates = pd_arena_alloc(arena, count, sizeof *poller->candidates, err);
    for (size_t i = 0; i < count; i++)
        poller->candidates[i] = &connections[i];
    return true;
}

void load_poller_watch(load_poller *poller, load_connection *connection, bool has_sent)
{
}

size_t load_poller_look(load_poller *poller)
{
    return world.connection_count;
}

void load_poller_sleep(load_poller *poller, uint64_t longest_ns)
{
    uint64_t wake_ns = world.now_ns + longest_ns + world.oversleep_ns;

    for (size_t i = 0; i < world.connection_count; i++)
        for (const load_request *request = world.connections[i].requests; request; request = request->later)
            wake_ns = PD_MIN(wake_ns, request->ticket);
    world.now_ns = PD_MAX(world.now_ns, wake_ns);
}

void load_poller_close(load_poller *poller)
{
    world.connections = NULL;
}

static void reset(void)
{
    memset(&world, 0, sizeof world);
    world.now_ns = BEGIN_NS;
    world.delay_ns = 10 * PD_MICROSECOND;
    world.stop_ns = PD_NEVER;
    workload = (load_workload){.model = "m", .wait = PD_WAIT_SLEEP, .connections = 1, .threads = 1, .in_flight = 1};
    workload.duration_ns = 4 * PD_SECOND;
    workload.timeout_ns = 5 * PD_SECOND;
}

static void run(void)
{
    static const load_inputs inputs = {.rows = 1};
    pd_error err;
    load_driver *driver = load_driver_new(&workload, &inputs, 0, &err);

    assert_ok(driver, err);
    load_driver_run(driver, BEGIN_NS, &stop);
    result = load_driver_tally(driver)->result;
    load_driver_free(driver);
}

static void stall(uint64_t from_ms, uint64_t to_ms)
{
    world.stall_ns = BEGIN_NS + from_ms * PD_MILLISECOND;
    world.resume_ns = BEGIN_NS + to_ms * PD_MILLISECOND;
}

static double percentile_ms(load_measure measure, double percent)
{
    return (double)pd_histogram_percentile(&result.measures[measure], percent) / PD_MILLISECOND;
}

#define assert_near(got, expected) ck_assert_double_eq_tol(got, expected, 0.01 * (expected))

/* A tenth of the requests wait 0 to 400 ms, so the slowest hundredth wait over 360: whether in the daemon, in the
 * backlog or behind a full socket. */
START_TEST(open_loop_shows_a_stall_in_its_tail)
{
    workload.rate = 2000;
    workload.in_flight = (uint64_t[]){1000, 1, 64}[_i];
    world.stall_blocks = _i == 2;
    stall(1000, 1400);
    run();

    ck_assert_uint_eq(load_result_requests(&result), 8000);
    ck_assert_uint_eq(load_result_errors(&result), 0);
    ck_assert_uint_le(world.most_in_flight, workload.in_flight);
    assert_near(percentile_ms(LOAD_LATENCY, 99), 360);
    assert_near(percentile_ms(LOAD_LATENCY, 100), 400);
    ck_assert_double_eq_tol(percentile_ms(LOAD_BACKLOG, 99), _i == 0 ? 0 : 360, 3.6);
    ck_assert_ptr_null(load_result_generator_limit(&result));

    const load_span *spans = result.timeline.spans;
    assert_near((double)spans[PD_SECOND >> result.timeline.width_bits].max_ns, 400e6);
    ck_assert_uint_lt(spans[2 * PD_SECOND >> result.timeline.width_bits].max_ns, PD_MILLISECOND);
}
END_TEST

START_TEST(percentiles_match_known_delays_that_overtake_each_other)
{
    workload.rate = 1000;
    workload.connections = 3;
    workload.in_flight = 64;
    world.delay_ns = 0;
    world.spread_ns = 10 * PD_MILLISECOND;
    run();

    for (size_t i = 0; i < LOAD_PERCENTILES; i++)
        assert_near(percentile_ms(LOAD_LATENCY, load_percentiles[i].percent), load_percentiles[i].percent / 10);
}
END_TEST

START_TEST(parts_add_up_to_the_latency)
{
    double parts_ns = 0;

    workload.rate = 2000;
    workload.poisson = true;
    world.delay_ns = 300 * PD_MICROSECOND;
    world.oversleep_ns = 7 * PD_MICROSECOND;
    run();

    for (load_measure part = LOAD_FIRST_PART; part <= LOAD_LAST_PART; part++) {
        ck_assert_double_gt(result.measures[part].sum, 0);
        parts_ns += result.measures[part].sum;
    }
    ck_assert_double_eq(parts_ns, result.measures[LOAD_LATENCY].sum);
}
END_TEST

START_TEST(closed_loop_thinks_between_requests_and_does_not_time_that)
{
    workload.connections = 5;
    workload.in_flight = 2;
    workload.think_ns = 9 * PD_MILLISECOND;
    world.delay_ns = PD_MILLISECOND;
    run();

    assert_near(load_result_throughput(&result), 1000);
    assert_near(percentile_ms(LOAD_LATENCY, 100), 1);
    ck_assert_uint_eq(world.most_in_flight, 1); /* they started out of step */
}
END_TEST

START_TEST(warm_up_is_left_out)
{
    workload.rate = 1000;
    workload.warmup_ns = PD_SECOND;
    stall(0, 500);
    run();

    ck_assert_uint_eq(world.sent, 5000);
    ck_assert_uint_eq(load_result_requests(&result), 4000);
    ck_assert_double_eq(load_result_throughput(&result), 1000);
    ck_assert_double_lt(percentile_ms(LOAD_LATENCY, 100), 1);
}
END_TEST

START_TEST(stall_that_outlasts_the_run_is_still_counted)
{
    workload.warmup_ns = PD_SECOND;
    world.delay_ns = PD_MILLISECOND;
    stall(900, 5500);
    run();

    ck_assert_uint_eq(load_result_requests(&result), 1);
    ck_assert_double_eq(load_result_throughput(&result), 0);
    assert_near(percentile_ms(LOAD_LATENCY, 50), 4600);
}
END_TEST

START_TEST(silent_daemon_fails_every_request_that_was_due)
{
    workload.rate = 1000;
    workload.timeout_ns = 500 * PD_MILLISECOND;
    stall(0, 100000);
    run();

    ck_assert_uint_eq(load_result_requests(&result), 4000);
    ck_assert_uint_eq(result.failures[LOAD_TIMED_OUT].count, world.sent);
    ck_assert_uint_eq(result.failures[LOAD_UNSENT].count, 4000 - world.sent);
    ck_assert_uint_le(world.now_ns, BEGIN_NS + workload.duration_ns + 2 * workload.timeout_ns);
}
END_TEST

START_TEST(daemon_that_never_reads_does_not_prolong_the_run)
{
    workload.rate = _i == 0 ? 0 : 1000;
    workload.connections = 100;
    world.stall_blocks = true;
    stall(0, 1000000);
    run();

    ck_assert_uint_eq(load_result_errors(&result), _i == 0 ? 100 : 4000);
    ck_assert_uint_le(world.now_ns, BEGIN_NS + workload.duration_ns + 2 * workload.timeout_ns);
}
END_TEST

START_TEST(quick_refusals_do_not_flatter_the_tail)
{
    workload.rate = 1000;
    world.refuse_every = 50;
    run();

    ck_assert_uint_eq(result.failures[LOAD_OVERLOADED].count, 80);
    ck_assert_double_eq(load_result_throughput(&result), 980);
    assert_near(percentile_ms(LOAD_LATENCY, 98), 0.01);
    assert_near(percentile_ms(LOAD_LATENCY, 99), 5000);
}
END_TEST

START_TEST(overloaded_daemon_is_not_blamed_on_the_generator)
{
    workload.rate = 4000;
    workload.timeout_ns = PD_SECOND;
    world.delay_ns = PD_MILLISECOND;
    run();

    ck_assert_uint_eq(load_result_requests(&result), 16000);
    assert_near(load_result_throughput(&result), 1000);
    ck_assert_ptr_null(load_result_generator_limit(&result));
}
END_TEST

START_TEST(generator_that_cannot_keep_up_says_so)
{
    workload.rate = _i == 0 ? 0 : 4000;
    workload.in_flight = 8;
    world.send_ns = PD_MILLISECOND;
    run();

    ck_assert_pstr_ne(strstr(load_result_generator_limit(&result), "--threads"), NULL);
    ck_assert_double_gt(result.busiest, 0.99);
}
END_TEST

/* Only a generator that may poll can wake early and wait for the exact moment. */
START_TEST(oversleeping_is_avoided_or_owned_up_to)
{
    workload.rate = 20;
    workload.duration_ns = PD_SECOND / 2;
    workload.wait = _i == 0 ? PD_WAIT_AUTO : PD_WAIT_SLEEP;
    world.oversleep_ns = 100 * PD_MICROSECOND;
    run();

    ck_assert_double_eq_tol(percentile_ms(LOAD_GENERATOR, 100), _i == 0 ? 0 : 0.1, 0.001);
    ck_assert_int_eq(load_result_generator_limit(&result) != NULL, _i == 1);
}
END_TEST

START_TEST(interrupted_run_reports_the_time_that_it_ran)
{
    workload.rate = 1000;
    world.stop_ns = BEGIN_NS + PD_SECOND;
    run();

    ck_assert(result.interrupted);
    assert_near((double)result.duration_ns, 1e9);
    assert_near(load_result_throughput(&result), 1000);
}
END_TEST

START_TEST(threads_take_turns_in_an_even_schedule)
{
    load_schedule schedules[3];

    workload.rate = 3;
    workload.threads = PD_COUNT(schedules);
    for (size_t thread = 0; thread < PD_COUNT(schedules); thread++)
        load_schedule_init(&schedules[thread], &workload, thread, 0);
    for (uint64_t i = 0; i < 300; load_schedule_advance(&schedules[i++ % 3]))
        ck_assert_uint_eq(schedules[i % 3].due_ns, (i * PD_SECOND + 1) / 3);
}
END_TEST

START_TEST(poisson_gaps_are_exponential)
{
    enum { GAPS = 200000 };
    load_schedule schedule;
    double longer_than_mean = 0;

    workload = (load_workload){.rate = 2000, .threads = 2, .poisson = true};
    load_schedule_init(&schedule, &workload, 1, 0);
    for (size_t i = 0; i < GAPS; i++) {
        uint64_t before_ns = schedule.due_ns;
        load_schedule_advance(&schedule);
        longer_than_mean += schedule.due_ns - before_ns > PD_MILLISECOND;
    }
    assert_near((double)schedule.due_ns / GAPS, 1e6);
    assert_near(longer_than_mean / GAPS, exp(-1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, reset, NULL);
    tcase_add_loop_test(tests, open_loop_shows_a_stall_in_its_tail, 0, 3);
    tcase_add_test(tests, percentiles_match_known_delays_that_overtake_each_other);
    tcase_add_test(tests, parts_add_up_to_the_latency);
    tcase_add_test(tests, closed_loop_thinks_between_requests_and_does_not_time_that);
    tcase_add_test(tests, warm_up_is_left_out);
    tcase_add_test(tests, stall_that_outlasts_the_run_is_still_counted);
    tcase_add_test(tests, silent_daemon_fails_every_request_that_was_due);
    tcase_add_loop_test(tests, daemon_that_never_reads_does_not_prolong_the_run, 0, 2);
    tcase_add_test(tests, quick_refusals_do_not_flatter_the_tail);
    tcase_add_test(tests, overloaded_daemon_is_not_blamed_on_the_generator);
    tcase_add_loop_test(tests, generator_that_cannot_keep_up_says_so, 0, 2);
    tcase_add_loop_test(tests, oversleeping_is_avoided_or_owned_up_to, 0, 2);
    tcase_add_test(tests, interrupted_run_reports_the_time_that_it_ran);
    tcase_add_test(tests, threads_take_turns_in_an_even_schedule);
    tcase_add_test(tests, poisson_gaps_are_exponential);
}
