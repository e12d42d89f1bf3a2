#include "common/clock.h"
#include "serve/batcher.h"
#include "tests/support/test.h"

#define US PD_MICROSECOND
#define START (1 * PD_SECOND)

enum { CALLERS = 4, CAPACITY = 100 };

static const pd_plan_info plan = {.fixed_ns = 60 * US, .sample_ns = 10 * US};
static pd_batcher batcher;
static pd_caller callers[CALLERS];
static pd_job jobs[CALLERS];

static void start(pd_batch_policy policy, uint64_t window_ns, size_t max_batch)
{
    pd_batcher_init(&batcher, &(pd_batching){policy, window_ns, max_batch}, &plan, CAPACITY);
}

static void arrive(size_t caller, size_t samples, uint64_t now_ns)
{
    jobs[caller] =
        (pd_job){.caller = &callers[caller], .samples = samples, .received_ns = now_ns, .deadline_ns = PD_NEVER};
    jobs[caller].came_alone = callers[caller].outstanding++ == 0;
    pd_batcher_add(&batcher, &jobs[caller]);
}

/* Returns the samples in the batch. */
static size_t answer_batch(uint64_t now_ns)
{
    size_t samples = 0;

    for (pd_job *job = pd_batcher_take(&batcher); job; job = job->next) {
        pd_batcher_answered(&batcher, job, now_ns);
        job->caller->outstanding--;
        job->caller->answered_ns = now_ns;
        samples += job->samples;
    }
    return samples;
}

/* Two callers are answered together twice, having thought for `think_ns` in between. Returns the time. */
static uint64_t get_acquainted(uint64_t think_ns)
{
    uint64_t now_ns = START;

    for (int round = 0; round < 2; round++) {
        now_ns += think_ns;
        arrive(0, 1, now_ns);
        arrive(1, 1, now_ns);
        answer_batch(now_ns += 80 * US);
    }
    return now_ns;
}

START_TEST(lone_caller_never_waits)
{
    start(PD_BATCH_ADAPTIVE, 1000 * US, 64);
    for (uint64_t step = 0, now_ns = START; step < 50; step++) {
        arrive(0, 1, now_ns += step % 7 * step * US);
        ck_assert_uint_le(pd_batcher_due_ns(&batcher), now_ns);
        answer_batch(now_ns += 70 * US);
    }
}
END_TEST

START_TEST(batch_waits_for_a_prompt_caller_until_it_comes)
{
    start(PD_BATCH_ADAPTIVE, 1000 * US, 64);

    uint64_t now_ns = get_acquainted(2 * US);
    arrive(0, 1, now_ns + 2 * US);
    ck_assert_uint_gt(pd_batcher_due_ns(&batcher), now_ns + 2 * US);
    ck_assert_uint_le(pd_batcher_due_ns(&batcher), now_ns + plan.fixed_ns);
    arrive(1, 1, now_ns + 3 * US);
    ck_assert_uint_le(pd_batcher_due_ns(&batcher), now_ns + 3 * US);
}
END_TEST

START_TEST(batch_does_not_wait_for_a_slow_caller)
{
    start(PD_BATCH_ADAPTIVE, 1000 * US, 64);

    uint64_t now_ns = get_acquainted(500 * US);
    arrive(0, 1, now_ns + US);
    ck_assert_uint_le(pd_batcher_due_ns(&batcher), now_ns + US);
}
END_TEST

START_TEST(window_is_a_ceiling)
{
    start(PD_BATCH_ADAPTIVE, 5 * US, 64);

    uint64_t now_ns = get_acquainted(2 * US);
    arrive(0, 1, now_ns + US);
    ck_assert_uint_le(pd_batcher_due_ns(&batcher), now_ns + US + 5 * US);
}
END_TEST

START_TEST(fixed_policy_waits_until_the_window_ends_or_the_batch_is_full)
{
    start(PD_BATCH_FIXED, 300 * US, 4);
    arrive(0, 1, START);
    arrive(1, 2, START + 100 * US);
    ck_assert_uint_eq(pd_batcher_due_ns(&batcher), START + 300 * US);
    arrive(2, 1, START + 101 * US);
    ck_assert_uint_le(pd_batcher_due_ns(&batcher), START + 101 * US);
}
END_TEST

START_TEST(batch_stays_within_max_batch_unless_one_job_exceeds_it)
{
    start(PD_BATCH_FIXED, 300 * US, 4);
    arrive(0, 2, START);
    arrive(1, 1, START);
    arrive(2, 9, START);
    arrive(3, 1, START);
    ck_assert_uint_eq(answer_batch(START), 3);
    ck_assert_uint_eq(answer_batch(START), 9);
    ck_assert_uint_eq(answer_batch(START), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, lone_caller_never_waits);
    tcase_add_test(tests, batch_waits_for_a_prompt_caller_until_it_comes);
    tcase_add_test(tests, batch_does_not_wait_for_a_slow_caller);
    tcase_add_test(tests, window_is_a_ceiling);
    tcase_add_test(tests, fixed_policy_waits_until_the_window_ends_or_the_batch_is_full);
    tcase_add_test(tests, batch_stays_within_max_batch_unless_one_job_exceeds_it);
}
