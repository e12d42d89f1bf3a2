/* A thread is known by what its operations have returned. To find its next one, it is run again from its
 * start on those answers, and left by longjmp() where they end. */
#include "tests/faults/store_buffers.h"

#include <check.h>
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "common/util.h"

enum { THREADS = 2, WORDS_MAX = 16, BUFFER_MAX = 8, HISTORY_MAX = 128, SEEN_SLOTS = 1 << 22 };

typedef enum { END, LOAD, STORE, EXCHANGE, FENCE, WAKE, TAKE, SLEEP } operation_kind;

typedef struct {
    operation_kind kind;
    uint32_t word, value;
} operation;

typedef struct {
    operation next;
    uint32_t wake_ups, buffered, steps;
    operation buffer[BUFFER_MAX];
    uint32_t answers[HISTORY_MAX];
} thread;

/* Without padding, and zero where unused, so that it can be hashed. */
typedef struct {
    uint32_t changes[WORDS_MAX]; /* of each word, as an exclusive or with its first value */
    thread threads[THREADS];
} state;

typedef struct {
    const sb_program *program;
    sb_verdict verdict;
    uint64_t *seen;
    const void *words[WORDS_MAX];
    uint32_t first_values[WORDS_MAX], word_count;

    thread *running;
    uint32_t step;
    const void *last_stored;
    jmp_buf leave;
} search_state;

static search_state search;

/* ---- A thread's side ---- */

static uint64_t really_load(const void *word, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, word, size);
    return value;
}

static uint32_t number_of(const void *word, size_t size)
{
    for (uint32_t i = 0; i < search.word_count; i++)
        if (search.words[i] == word)
            return i;
    ck_assert_uint_lt(search.word_count, WORDS_MAX);
    search.words[search.word_count] = word;
    search.first_values[search.word_count] = (uint32_t)really_load(word, size);
    return search.word_count++;
}

static uint32_t perform(operation next)
{
    if (search.step < search.running->steps)
        return search.running->answers[search.step++];
    search.running->next = next;
    longjmp(search.leave, 1);
}

uint64_t sb_load(const void *word, size_t size)
{
    return search.running ? perform((operation){LOAD, number_of(word, size)}) : really_load(word, size);
}

void sb_store(void *word, size_t size, uint64_t value)
{
    if (!search.running) {
        memcpy(word, &value, size);
    } else if (!search.program->is_irrelevant(word, value)) {
        search.last_stored = word;
        perform((operation){STORE, number_of(word, size), (uint32_t)value});
    }
}

uint64_t sb_exchange(void *word, size_t size, uint64_t value)
{
    return perform((operation){EXCHANGE, number_of(word, size), (uint32_t)value});
}

void sb_fence(void)
{
    if (search.running && !search.program->lacks_fence(search.last_stored))
        perform((operation){FENCE});
}

ssize_t sb_wake_other(void)
{
    perform((operation){WAKE});
    return 1;
}

ssize_t sb_take_wake_ups(void)
{
    uint32_t count = perform((operation){TAKE});

    errno = EAGAIN;
    return count > 0 ? (ssize_t)count : -1;
}

void sb_sleep(void)
{
    perform((operation){SLEEP});
}

/* ---- The machine's side ---- */

static void find_next_operation(state *now, int index)
{
    search.running = &now->threads[index];
    search.running->next = (operation){END};
    search.step = 0;
    if (setjmp(search.leave) == 0)
        search.program->run(index);
    search.running = NULL;
}

static void write_memory(state *now, operation store)
{
    now->changes[store.word] = store.value ^ search.first_values[store.word];
}

static uint32_t read_word(const state *now, const thread *reader, uint32_t word)
{
    for (uint32_t i = reader->buffered; i-- > 0;)
        if (reader->buffer[i].word == word)
            return reader->buffer[i].value;
    return now->changes[word] ^ search.first_values[word];
}

static bool can_step(const thread *self)
{
    if (self->next.kind == FENCE || self->next.kind == EXCHANGE)
        return self->buffered == 0;
    return self->next.kind == SLEEP ? self->wake_ups > 0 : self->next.kind != END;
}

static void step(state *now, int index)
{
    thread *self = &now->threads[index];
    const operation next = self->next;
    uint32_t answer = next.kind == LOAD || next.kind == EXCHANGE ? read_word(now, self, next.word) : 0;

    if (self->steps == HISTORY_MAX || self->buffered == BUFFER_MAX)
        ck_abort_msg("thread %d runs for too long", index);
    if (next.kind == STORE) {
        self->buffer[self->buffered++] = next;
    } else if (next.kind == EXCHANGE) {
        write_memory(now, next);
    } else if (next.kind == WAKE) {
        now->threads[!index].wake_ups++;
    } else if (next.kind == TAKE) {
        answer = self->wake_ups > 0;
        self->wake_ups = 0;
    }
    self->answers[self->steps++] = answer;
    find_next_operation(now, index);
}

static void drain_one_store(state *now, int index)
{
    thread *self = &now->threads[index];

    write_memory(now, self->buffer[0]);
    memmove(self->buffer, self->buffer + 1, --self->buffered * sizeof *self->buffer);
    self->buffer[self->buffered] = (operation){0};
}

static bool is_new(const state *now)
{
    uint64_t hash = pd_hash(now, sizeof *now, 0), slot = hash % SEEN_SLOTS;

    while (search.seen[slot] && search.seen[slot] != hash)
        slot = (slot + 1) % SEEN_SLOTS;
    if (search.seen[slot])
        return false;
    search.seen[slot] = hash;
    if (++search.verdict.states > SEEN_SLOTS / 2)
        ck_abort_msg("there are too many states");
    return true;
}

static void explore(const state *now);

static bool try_move(const state *now, int index, void (*move)(state *, int))
{
    state next = *now;

    move(&next, index);
    explore(&next);
    return true;
}

static void explore(const state *now)
{
    bool has_moved = false, is_blocked = false;

    if (search.verdict.deadlocks || !is_new(now))
        return;
    for (int index = 0; index < THREADS; index++) {
        const thread *self = &now->threads[index];
        has_moved |= can_step(self) && try_move(now, index, step);
        has_moved |= self->buffered > 0 && try_move(now, index, drain_one_store);
        is_blocked |= self->next.kind == SLEEP && self->wake_ups == 0;
    }
    search.verdict.sleeps += is_blocked;
    search.verdict.deadlocks |= is_blocked && !has_moved;
}

sb_verdict sb_search(const sb_program *program)
{
    state first = {0};

    search = (search_state){program, .seen = calloc(SEEN_SLOTS, sizeof *search.seen)};
    ck_assert_ptr_nonnull(search.seen);
    for (int index = 0; index < THREADS; index++)
        find_next_operation(&first, index);
    explore(&first);
    free(search.seen);
    return search.verdict;
}
