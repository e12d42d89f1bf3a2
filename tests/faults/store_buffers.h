/* Tries every interleaving of two threads on a machine with store buffers, and looks for a deadlock.
 *
 * A thread's stores queue up in a buffer of its own, and reach memory in order at any later moment. Only a fence
 * or an exchange waits for them. Each thread also has a socket, which counts the wake-ups sent to it.
 *
 * The code under test is compiled with this header first, which reroutes its atomics and its socket calls. */
#ifndef PD_STORE_BUFFERS_H
#define PD_STORE_BUFFERS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

typedef struct {
    /* Runs thread 0 or 1 from its start, many times over. It may depend on nothing but what it loads. */
    void (*run)(int thread);

    /* Whether a store plays no part, and can be left out. */
    bool (*is_irrelevant)(const void *word, uint64_t value);

    /* Whether to leave out the fence that follows a store to this word. */
    bool (*lacks_fence)(const void *word);
} sb_program;

typedef struct {
    size_t states, sleeps; /* the second counts those in which a thread is blocked */
    bool deadlocks;
} sb_verdict;

/* Memory starts as it really is, and is not changed. Outside a search, the operations below act on it directly. */
sb_verdict sb_search(const sb_program *program);

uint64_t sb_load(const void *word, size_t size);
void sb_store(void *word, size_t size, uint64_t value);
uint64_t sb_exchange(void *word, size_t size, uint64_t value);
void sb_fence(void);
ssize_t sb_wake_other(void);
ssize_t sb_take_wake_ups(void);
void sb_sleep(void);

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_exchange
#undef atomic_thread_fence
#undef atomic_fetch_add
#define atomic_load_explicit(word, order) sb_load((const void *)(word), sizeof *(word))
#define atomic_store_explicit(word, value, order) sb_store((void *)(word), sizeof *(word), value)
#define atomic_exchange(word, value) sb_exchange((void *)(word), sizeof *(word), value)
#define atomic_thread_fence(order) ((order) == memory_order_seq_cst ? sb_fence() : (void)0)
#define atomic_fetch_add(word, amount) ((void)(word), sb_fence()) /* the fence under ThreadSanitizer */
#define send(fd, data, size, flags) sb_wake_other()
#define recv(fd, data, size, flags) ((void)(data), sb_take_wake_ups())

#endif
