#include <pthread.h>
#include <semaphore.h>

#include "proto/ring.h"
#include "tests/support/test.h"

enum { STREAM_SIZE = 40 * PD_RING_CAPACITY, PIECE_MAX = 2 * PD_RING_CAPACITY };

static pd_ring ring;
static pd_ring_writer writer;
static pd_ring_reader reader;
static uint8_t stream[STREAM_SIZE], copy[STREAM_SIZE];
static sem_t reader_bell, writer_bell;

static void set_up(void)
{
    uint64_t seed = 3;

    writer = (pd_ring_writer){.ring = &ring};
    reader = (pd_ring_reader){.ring = &ring};
    for (size_t i = 0; i < STREAM_SIZE; i += sizeof seed)
        memcpy(stream + i, &(uint64_t){next_random(&seed)}, sizeof seed);
    sem_init(&reader_bell, 0, 0);
    sem_init(&writer_bell, 0, 0);
}

/* Mostly small, as frames are, and now and then larger than the ring. */
static size_t piece_size(uint64_t *seed, size_t left)
{
    size_t size = 1 + next_random(seed) % (next_random(seed) % 2000 ? 200 : PIECE_MAX);

    return PD_MIN(size, left);
}

static void *write_stream(void *unused)
{
    uint64_t seed = 4;
    bool wake;

    for (size_t done = 0; done < STREAM_SIZE;) {
        size_t size = piece_size(&seed, STREAM_SIZE - done), cut = next_random(&seed) % size;
        const struct iovec parts[] = {{stream + done, cut}, {NULL, 0}, {stream + done + cut, size - cut}};
        size_t written = pd_ring_write(&writer, parts, PD_COUNT(parts), &wake);

        if (wake)
            sem_post(&reader_bell);
        if (written == 0 && pd_ring_await_room(&writer))
            sem_wait(&writer_bell);
        done += written;
    }
    return NULL;
}

/* Neither end ever polls, so one lost wake-up hangs it. */
START_TEST(stream_arrives_whole_between_threads_that_sleep)
{
    pthread_t thread;
    uint64_t seed = 5;
    bool wake;

    pthread_create(&thread, NULL, write_stream, NULL);
    for (size_t done = 0; done < STREAM_SIZE;) {
        ssize_t got = pd_ring_read(&reader, copy + done, piece_size(&seed, STREAM_SIZE - done), &wake);

        if (got < 0)
            ck_abort_msg("the ring is corrupt after %zu bytes", done);
        if (wake)
            sem_post(&writer_bell);
        if (got == 0 && pd_ring_await_data(&reader))
            sem_wait(&reader_bell);
        done += (size_t)got;
    }
    pthread_join(thread, NULL);
    ck_assert(memcmp(copy, stream, STREAM_SIZE) == 0);
    ck_assert(!pd_ring_has_data(&reader));
}
END_TEST

START_TEST(record_that_runs_past_the_end_is_corrupt)
{
    bool wake;

    atomic_store(pd_ring_size_at(&ring, 0), PD_RING_CAPACITY - 3);
    ck_assert_int_eq(pd_ring_read(&reader, copy, sizeof copy, &wake), -1);
}
END_TEST

START_TEST(scribbling_never_takes_either_end_out_of_bounds)
{
    uint64_t seed = 6;
    bool wake;

    for (int i = 0; i < 3000; i++) {
        atomic_store(&ring.released, writer.position + next_random(&seed) % 1000 - 800);
        if (reader.unread == 0)
            atomic_store(pd_ring_size_at(&ring, reader.position), (uint32_t)(next_random(&seed) >> (40 + i % 24)));

        size_t written = pd_ring_write(&writer, &(struct iovec){stream, piece_size(&seed, PIECE_MAX)}, 1, &wake);
        ssize_t got = pd_ring_read(&reader, copy, PIECE_MAX, &wake);
        ck_assert(written < PD_RING_CAPACITY && got < PD_RING_CAPACITY);
        ck_assert_uint_lt(writer.position - writer.released, PD_RING_CAPACITY);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, stream_arrives_whole_between_threads_that_sleep);
    tcase_add_test(tests, record_that_runs_past_the_end_is_corrupt);
    tcase_add_test(tests, scribbling_never_takes_either_end_out_of_bounds);
}
