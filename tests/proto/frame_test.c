/* The envelope is read and written by hand, so protobuf-c is its reference. */
#include <stdlib.h>

#include "common/util.h"
#include "proto/message.h"
#include "tests/support/test.h"

static pd_error err;
static const uint8_t empty_status_request[] = {0x1A, 0x00};

static uint64_t any_width(uint64_t *seed)
{
    uint64_t bits = next_random(seed) % 65;

    return bits ? next_random(seed) >> (64 - bits) : 0;
}

static size_t write_random_frame(uint64_t *seed, pd_frame *frame, uint8_t *bytes)
{
    *frame = (pd_frame){.body = {empty_status_request, sizeof empty_status_request}};
    frame->id = any_width(seed);
    frame->queue_ns = any_width(seed);
    frame->compute_ns = any_width(seed);
    frame->batch_rows = any_width(seed);
    frame->episode = any_width(seed);
    frame->step = any_width(seed);
    frame->seed = any_width(seed);
    frame->begin = next_random(seed) % 2;
    frame->reset = (pd_span){(const uint8_t *)"\1\0\1", next_random(seed) % 4};
    frame->data.size = next_random(seed) % 300;

    uint8_t *data = pd_frame_write_head(frame, PD_REQUEST, bytes);
    ck_assert_uint_le((size_t)(data - bytes), frame->body.size + frame->reset.size + PD_FRAME_OVERHEAD);
    for (size_t i = 0; i < frame->data.size; i++)
        data[i] = (uint8_t)next_random(seed);
    frame->data.data = data;
    return (size_t)(data - bytes) + frame->data.size;
}

static void assert_same(const pd_frame *frame, const Pd__Wire__Frame *message)
{
    ck_assert(frame->id == message->id && frame->queue_ns == message->queue_ns);
    ck_assert(frame->compute_ns == message->compute_ns && frame->batch_rows == message->batch_rows);
    ck_assert(frame->episode == message->episode && frame->step == message->step && frame->seed == message->seed);
    ck_assert(frame->begin == (uint64_t)message->begin);
    ck_assert(pd_span_equal(frame->reset, (pd_span){message->reset.data, message->reset.len}));
    ck_assert(pd_span_equal(frame->data, (pd_span){message->data.data, message->data.len}));
}

START_TEST(frames_agree_with_protobuf_c_both_ways)
{
    uint8_t ours[512], theirs[512];
    uint64_t seed = 1;

    for (int i = 0; i < 500; i++) {
        pd_frame written, read;
        size_t size = write_random_frame(&seed, &written, ours);
        Pd__Wire__Frame *message = pd__wire__frame__unpack(NULL, size - PD_FRAME_PREFIX, ours + PD_FRAME_PREFIX);

        ck_assert_uint_eq(pd_frame_size(ours), size);
        ck_assert_int_eq(message->request->kind_case, PD__WIRE__REQUEST__KIND_GET_STATUS);
        assert_same(&written, message);

        uint32_t length = (uint32_t)pd__wire__frame__pack(message, theirs + PD_FRAME_PREFIX);
        memcpy(theirs, &length, sizeof length);
        assert_ok(pd_frame_read(&read, PD_REQUEST, theirs, &err), err);
        assert_same(&read, message);
        ck_assert(pd_span_equal(read.body, written.body));
        pd__wire__frame__free_unpacked(message, NULL);
    }
}
END_TEST

static bool lies_within(pd_span span, const uint8_t *start, size_t size)
{
    return span.data >= start && span.data + span.size <= start + size;
}

START_TEST(damaged_frame_is_refused_or_read_within_its_bounds)
{
    uint64_t seed = 2;
    size_t refused = 0;

    for (int i = 0; i < 20000; i++) {
        uint8_t whole[512];
        pd_frame frame;
        size_t size = write_random_frame(&seed, &frame, whole);
        uint32_t length = (uint32_t)(i % 2 ? size - PD_FRAME_PREFIX : next_random(&seed) % (size - PD_FRAME_PREFIX));

        whole[next_random(&seed) % 48] = (uint8_t)next_random(&seed);
        memcpy(whole, &length, sizeof length);
        size = pd_frame_size(whole);

        uint8_t *exact = memcpy(malloc(size), whole, size); /* so that ASan sees an overrun */
        if (!pd_frame_read(&frame, PD_REQUEST, exact, &err))
            refused++;
        else if (!lies_within(frame.body, exact, size) || !lies_within(frame.data, exact, size))
            ck_abort_msg("case %d points outside its frame", i);
        free(exact);
    }
    ck_assert_uint_gt(refused, 10000);
}
END_TEST

/* Each follows an empty request. */
static const struct {
    uint8_t size, bytes[9];
    bool is_sound;
} extras[] = {
    {2, {13 << 3, 1}, true},                       /* the first unknown field */
    {9, {8 << 3 | 1, 1}, false},                   /* `episode` as a fixed64 */
    {2, {3 << 3 | 2, 0}, false},                   /* a reply as well */
    {2, {2 << 3 | 2, 0}, false},                   /* a second request */
    {2, {0 << 3 | 2, 0}, false},                   /* field 0 */
    {7, {0x88, 0x80, 0x80, 0x80, 0x80, 0}, false}, /* a tag of six bytes */
};

START_TEST(only_unknown_fields_are_skipped)
{
    uint8_t bytes[16] = {2 + extras[_i].size, [PD_FRAME_PREFIX] = PD_REQUEST << 3 | 2};
    pd_frame frame;

    memcpy(bytes + PD_FRAME_PREFIX + 2, extras[_i].bytes, extras[_i].size);
    ck_assert(pd_frame_read(&frame, PD_REQUEST, bytes, &err) == extras[_i].is_sound);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, frames_agree_with_protobuf_c_both_ways);
    tcase_add_test(tests, damaged_frame_is_refused_or_read_within_its_bounds);
    tcase_add_loop_test(tests, only_unknown_fields_are_skipped, 0, PD_COUNT(extras));
}
