#include "proto/ring.h"

#include <string.h>

enum {
    HEADER = sizeof(uint32_t),
    FIRST_LINE = PD_CACHE_LINE - HEADER,
    CLEAR_AHEAD = 8 * PD_CACHE_LINE,
};

_Static_assert(offsetof(pd_ring, records) == 384, "docs/protocol.md gives this layout");

/* A sleeper sets its flag, fences and looks again; a waker publishes, fences
 * and looks at the flag. So at least one of them sees what the other did. */
static void fence(void)
{
#ifdef __SANITIZE_THREAD__
    static atomic_int word; /* ThreadSanitizer has no fences */
    atomic_fetch_add(&word, 0);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static bool take_sleeper(_Atomic uint32_t *sleeps)
{
    fence();
    return atomic_load_explicit(sleeps, memory_order_relaxed) && atomic_exchange(sleeps, 0);
}

static void announce_sleep(_Atomic uint32_t *sleeps)
{
    atomic_store_explicit(sleeps, 1, memory_order_relaxed);
    fence();
}

/* The bytes that records may take, short of the line that holds the next size. */
static size_t room(const pd_ring_writer *writer)
{
    return PD_RING_CAPACITY - PD_CACHE_LINE - (size_t)(writer->position - writer->released);
}

static void look_for_room(pd_ring_writer *writer)
{
    uint64_t released = atomic_load_explicit(&writer->ring->released, memory_order_acquire);

    /* A reader that claims the impossible only stalls itself. */
    if (released >= writer->released && released <= writer->position)
        writer->released = released - released % PD_CACHE_LINE;
}

bool pd_ring_has_room(pd_ring_writer *writer)
{
    if (room(writer) < PD_RING_RECORD_MAX)
        look_for_room(writer);
    return room(writer) > 0;
}

static void clear_up_to(pd_ring_writer *writer, uint64_t end)
{
    for (uint64_t line = PD_MAX(writer->cleared, writer->position); line < end; line += PD_CACHE_LINE)
        atomic_store_explicit(pd_ring_size_at(writer->ring, line), 0, memory_order_relaxed);
    writer->cleared = PD_MAX(writer->cleared, end);
}

typedef struct {
    const struct iovec *part;
    size_t offset;
} cursor;

static void gather(uint8_t *to, cursor *from, size_t size)
{
    while (size > 0) {
        size_t piece = PD_MIN(size, from->part->iov_len - from->offset);
        if (piece > 0)
            to = mempcpy(to, (const uint8_t *)from->part->iov_base + from->offset, piece);
        size -= piece;
        from->offset += piece;
        if (from->offset == from->part->iov_len)
            *from = (cursor){from->part + 1, 0};
    }
}

static void write_record(pd_ring_writer *writer, cursor *from, size_t size)
{
    _Atomic uint32_t *header = pd_ring_size_at(writer->ring, writer->position);
    uint8_t *payload = (uint8_t *)header + HEADER;
    uint8_t first[FIRST_LINE] = {0};

    /* The reader keeps pulling the first line over, so that line is written last and in one go. */
    gather(first, from, PD_MIN(size, (size_t)FIRST_LINE));
    if (size > FIRST_LINE)
        gather(payload + FIRST_LINE, from, size - FIRST_LINE);
    writer->position += pd_round_up(HEADER + size, PD_CACHE_LINE);
    clear_up_to(writer, writer->position + PD_CACHE_LINE);
    memcpy(payload, first, FIRST_LINE);
    atomic_store_explicit(header, (uint32_t)size, memory_order_release);
}

size_t pd_ring_write(pd_ring_writer *writer, const struct iovec *parts, size_t count, bool *wake)
{
    cursor from = {parts, 0};
    size_t total = 0, written = 0;

    for (size_t i = 0; i < count; i++)
        total += parts[i].iov_len;
    while (written < total && pd_ring_has_room(writer)) {
        size_t before_wrap = PD_RING_CAPACITY - writer->position % PD_RING_CAPACITY;
        size_t record = PD_MIN(PD_MIN(room(writer), before_wrap), (size_t)PD_RING_RECORD_MAX);
        size_t size = PD_MIN(total - written, record - HEADER);
        write_record(writer, &from, size);
        written += size;
    }
    *wake = written > 0 && take_sleeper(&writer->ring->reader_sleeps);

    /* Takes ownership of the next lines now, while nobody waits for them. */
    clear_up_to(writer, writer->position + PD_MIN(room(writer), (size_t)CLEAR_AHEAD));
    return written;
}

/* Returns the next record's size: 0 if none has come, -1 if it is impossible. */
static ssize_t open_record(pd_ring_reader *reader)
{
    size_t size = atomic_load_explicit(pd_ring_size_at(reader->ring, reader->position), memory_order_acquire);

    if (size == 0)
        return 0;
    if (HEADER + size > PD_RING_CAPACITY - reader->position % PD_RING_CAPACITY)
        return -1;
    reader->position += HEADER;
    reader->unread = size;
    return (ssize_t)size;
}

/* Releasing costs a fence and a cache miss, so it is done in large steps. */
static bool release(pd_ring_reader *reader)
{
    if (reader->position - reader->released < PD_RING_RELEASE_EVERY)
        return false;
    reader->released = reader->position;
    atomic_store_explicit(&reader->ring->released, reader->released, memory_order_release);
    return take_sleeper(&reader->ring->writer_sleeps);
}

ssize_t pd_ring_read(pd_ring_reader *reader, uint8_t *to, size_t size, bool *wake)
{
    *wake = false;
    if (reader->unread == 0) {
        ssize_t record = open_record(reader);
        if (record <= 0)
            return record;
    }
    size = PD_MIN(size, reader->unread);
    memcpy(to, &reader->ring->records[reader->position % PD_RING_CAPACITY], size);
    reader->position += size;
    reader->unread -= size;
    if (reader->unread == 0) {
        reader->position = pd_round_up(reader->position, PD_CACHE_LINE);
        __builtin_prefetch(pd_ring_size_at(reader->ring, reader->position));
    }
    *wake = release(reader);
    return (ssize_t)size;
}

bool pd_ring_await_data(pd_ring_reader *reader)
{
    announce_sleep(&reader->ring->reader_sleeps);
    return !pd_ring_has_data(reader);
}

bool pd_ring_await_room(pd_ring_writer *writer)
{
    announce_sleep(&writer->ring->writer_sleeps);
    return !pd_ring_has_room(writer);
}
