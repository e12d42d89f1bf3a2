#include "common/clock.h"
#include "serve/backlog.h"
#include "tests/support/test.h"

#define MS PD_MILLISECOND

enum { FULL = 4, JOBS = 4000, CALLERS = 8 };

/* A worker in simulated time, which computes a sample in a millisecond. */
static pd_backlog backlog;
static pd_caller callers[CALLERS];
static pd_job jobs[JOBS], *line[JOBS];
static size_t made, joined, answered, late;
static uint64_t now_ns;

static void start(void)
{
    memset(callers, 0, sizeof callers);
    backlog = (pd_backlog){.full = FULL};
    made = joined = answered = late = now_ns = 0;
}

static bool submit(size_t caller, uint64_t timeout_ns)
{
    pd_job *job = &jobs[made];
    pd_error err;

    *job = (pd_job){.caller = &callers[caller], .backlog = &backlog, .samples = 1, .received_ns = now_ns};
    job->deadline_ns = timeout_ns == PD_NEVER ? PD_NEVER : now_ns + timeout_ns;
    if (!pd_backlog_admits(job, &err))
        return false;
    made++;
    if (pd_backlog_add(job))
        line[joined++] = job;
    return true;
}

static pd_job *answer_one(uint64_t took_ns)
{
    ck_assert_uint_lt(answered, joined);

    pd_job *job = line[answered++];
    pd_backlog_note_run(&backlog, 1, now_ns += took_ns);
    pd_backlog_remove(job);
    for (pd_job *next; (next = pd_backlog_release(job->caller->lanes));)
        line[joined++] = next;
    late += now_ns > job->deadline_ns;
    return job;
}

START_TEST(newcomer_waits_for_one_batch_of_a_long_backlog)
{
    start();
    for (int i = 0; i < 100; i++)
        submit(0, PD_NEVER);
    submit(1, PD_NEVER);
    for (int i = 0; i < FULL; i++)
        ck_assert_ptr_eq(answer_one(MS), &jobs[i]);
    ck_assert_ptr_eq(answer_one(MS)->caller, &callers[1]);
    for (int i = FULL; i < 100; i++)
        ck_assert_ptr_eq(answer_one(MS), &jobs[i]);
}
END_TEST

START_TEST(at_three_times_capacity_it_never_idles_and_what_it_accepts_is_in_time)
{
    uint64_t seed = 1;

    start();
    for (int step = 0; step < 2000; step++) {
        for (int i = 0; i < 3; i++)
            submit(next_random(&seed) % (size_t)_i, 50 * MS);
        answer_one(MS);
        late = step < 200 ? 0 : late;
    }
    ck_assert_uint_eq(late, 0);
}
END_TEST

START_TEST(one_stall_refuses_nobody)
{
    start();
    for (size_t caller = 0; caller < CALLERS; caller++)
        submit(caller, 50 * MS);
    for (int step = 0; step < 200; step++)
        ck_assert(submit((size_t)(answer_one(step == _i ? PD_SECOND : MS)->caller - callers), 50 * MS));
}
END_TEST

START_TEST(request_without_a_deadline_is_never_too_late)
{
    start();
    for (int step = 0; step < 1000; step++) {
        ck_assert(submit(0, PD_NEVER) && submit(1, PD_NEVER));
        answer_one(PD_SECOND);
    }
    ck_assert(!submit(0, 100 * PD_SECOND));
    ck_assert(submit(2, 100 * PD_SECOND));
}
END_TEST

static pd_job job_of(size_t caller, size_t samples, uint64_t timeout_ns)
{
    return (pd_job){.caller = &callers[caller], .backlog = &backlog, .samples = samples, .deadline_ns = timeout_ns};
}

START_TEST(small_job_is_not_refused_for_a_bulk_job_that_it_would_overtake)
{
    pd_job bulk = job_of(0, 4000, PD_NEVER), patient = job_of(1, 8, 30 * MS), hasty = job_of(1, 8, 15 * MS);
    pd_error err;

    start();
    backlog = (pd_backlog){.full = 1, .slice = 4};
    pd_backlog_add(&bulk);
    for (int slice = 0; slice < 50; slice++)
        pd_backlog_note_run(&backlog, 4, now_ns += 4 * MS);
    ck_assert(pd_backlog_admits(&patient, &err));
    ck_assert(!pd_backlog_admits(&hasty, &err));
}
END_TEST

START_TEST(pace_of_small_batches_does_not_overstate_a_large_one)
{
    pd_job steady = job_of(0, 2, PD_NEVER), burst = job_of(1, 40, 100 * MS);
    pd_error err;

    start();
    backlog = (pd_backlog){.full = 64, .run_cost = 9};
    pd_backlog_add(&steady);
    for (int run = 0; run < 50; run++)
        pd_backlog_note_run(&backlog, 1, now_ns += 10 * MS);
    ck_assert(pd_backlog_admits(&burst, &err));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, newcomer_waits_for_one_batch_of_a_long_backlog);
    tcase_add_loop_test(tests, at_three_times_capacity_it_never_idles_and_what_it_accepts_is_in_time, 1, CALLERS + 1);
    tcase_add_loop_test(tests, one_stall_refuses_nobody, 0, 3);
    tcase_add_test(tests, small_job_is_not_refused_for_a_bulk_job_that_it_would_overtake);
    tcase_add_test(tests, pace_of_small_batches_does_not_overstate_a_large_one);
    tcase_add_test(tests, request_without_a_deadline_is_never_too_late);
}
