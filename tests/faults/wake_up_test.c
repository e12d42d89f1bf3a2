/* No interleaving of proto/channel.c and proto/ring.c loses a wake-up, and every fence and second look is needed. */
#include "tests/faults/store_buffers.h"

#include "proto/channel.h"
#include "tests/support/test.h"

enum { CLIENT, DAEMON };

typedef struct {
    int sends, receives;
    bool starts_full; /* the ring that it writes, and the next record read from that makes room */
    bool answers;     /* it sends only after receiving */
} role;

typedef struct {
    role ends[2];
} scene;

typedef enum { SOUND, NO_FENCE_AFTER_RECORD, NO_FENCE_AFTER_RELEASE, NO_READER_FENCE, NO_WRITER_FENCE, NO_LOOK } flaw;

enum { REQUESTS, REPLIES, FULL_OF_REQUESTS, FULL_OF_REPLIES };

static const scene scenes[] = {
    [REQUESTS] = {{{.sends = 3}, {.receives = 3}}},
    [REPLIES] = {{{.receives = 3}, {.sends = 3}}},
    [FULL_OF_REQUESTS] = {{{.sends = 2, .starts_full = true}, {.receives = 2}}},
    [FULL_OF_REPLIES] = {{{.receives = 2}, {.sends = 2, .starts_full = true}}},

    /* In these, one socket carries wake-ups for both rings. */
    {{{2, 2}, {2, 2, .answers = true}}},
    {{{1, 1, .starts_full = true}, {1, 1, .answers = true}}},
    {{{1, 1}, {1, 1, .starts_full = true, .answers = true}}},
    {{{1, 1, .starts_full = true}, {1, 1, .starts_full = true}}},
};

static const struct {
    size_t scene;
    flaw flaw;
} sabotage[] = {
    {REQUESTS, NO_FENCE_AFTER_RECORD},          {REPLIES, NO_READER_FENCE},         {REQUESTS, NO_LOOK},
    {FULL_OF_REQUESTS, NO_FENCE_AFTER_RELEASE}, {FULL_OF_REPLIES, NO_WRITER_FENCE}, {FULL_OF_REQUESTS, NO_LOOK},
};

static pd_ring_pair rings;
static pd_channel channels[2];
static const scene *playing;
static flaw present_flaw;

static bool send_record(pd_channel *channel)
{
    return pd_channel_send(channel, &(struct iovec){"!", 1}, 1) == 1;
}

static bool receive_record(pd_channel *channel)
{
    return pd_channel_receive(channel, &(uint8_t){0}, 1) == 1;
}

/* As the poller and the client's link do it. */
static void doze(pd_channel *channel, bool wants_data, bool wants_room)
{
    bool sleeps = pd_channel_await(channel, wants_data, wants_room) || present_flaw == NO_LOOK;

    if (sleeps)
        sb_sleep();
    pd_channel_stay_awake(channel);
    if (sleeps)
        pd_channel_take_wake_ups(channel);
}

static void play(int end)
{
    const role *part = &playing->ends[end];
    pd_channel channel = channels[end];

    for (int sent = 0, received = 0; sent < part->sends || received < part->receives;) {
        bool wants_room = sent < (part->answers ? received : part->sends), wants_data = received < part->receives;

        if (wants_room && send_record(&channel))
            sent++;
        else if (wants_data && receive_record(&channel))
            received++;
        else
            doze(&channel, wants_data, wants_room);
    }
}

static const pd_ring *ring_of(const void *word)
{
    return word < (const void *)&rings.replies ? &rings.requests : &rings.replies;
}

static bool is_record(const void *word)
{
    return word >= (const void *)ring_of(word)->records;
}

/* Here the lines that a writer clears are zero already, or lie where no reader gets to. */
static bool clears_a_line(const void *word, uint64_t value)
{
    return is_record(word) && value == 0;
}

static bool lacks_fence(const void *word)
{
    const pd_ring *ring = ring_of(word);

    return present_flaw == (is_record(word)                              ? NO_FENCE_AFTER_RECORD
                            : word == (const void *)&ring->released      ? NO_FENCE_AFTER_RELEASE
                            : word == (const void *)&ring->reader_sleeps ? NO_READER_FENCE
                                                                         : NO_WRITER_FENCE);
}

static void fill(pd_channel *writer, pd_channel *reader)
{
    while (send_record(writer))
        continue;
    while (reader->reader.position + PD_CACHE_LINE < PD_RING_RELEASE_EVERY)
        receive_record(reader);
    ck_assert(!send_record(writer));
}

static sb_verdict check(const scene *chosen, flaw chosen_flaw)
{
    playing = chosen;
    present_flaw = chosen_flaw;
    channels[CLIENT] = (pd_channel){.rings = &rings, .reader = {&rings.replies}, .writer = {&rings.requests}};
    channels[DAEMON] = (pd_channel){.rings = &rings, .reader = {&rings.requests}, .writer = {&rings.replies}};
    for (int end = CLIENT; end <= DAEMON; end++)
        if (chosen->ends[end].starts_full)
            fill(&channels[end], &channels[!end]);
    return sb_search(&(sb_program){play, clears_a_line, lacks_fence});
}

START_TEST(no_interleaving_loses_a_wake_up)
{
    const sb_verdict verdict = check(&scenes[_i], SOUND);

    ck_assert(!verdict.deadlocks);
    ck_assert_uint_gt(verdict.sleeps, 0);
}
END_TEST

START_TEST(missing_fence_or_second_look_is_caught)
{
    ck_assert(check(&scenes[sabotage[_i].scene], sabotage[_i].flaw).deadlocks);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_interleaving_loses_a_wake_up, 0, PD_COUNT(scenes));
    tcase_add_loop_test(tests, missing_fence_or_second_look_is_caught, 0, PD_COUNT(sabotage));
}
