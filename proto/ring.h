/* A stream of bytes from one process to another, through shared memory.
 *
 * The stream is cut into records: a 32-bit size, then that many bytes, padded
 * to whole cache lines. The reader polls the size itself, so a small message
 * costs it one cache miss, not one for an index and another for the data. The
 * writer zeroes the place of the next size before it publishes a record.
 *
 * The other end is a stranger. Positions are private, every shared word is
 * read once and checked, and bytes are copied out before anyone parses them.
 *
 * Threads: each end belongs to one thread at a time. */
#ifndef PD_RING_H
#define PD_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "common/util.h"

enum {
    PD_RING_CAPACITY = 256 * 1024,
    PD_RING_RECORD_MAX = 16 * 1024, /* small enough for reading to overlap writing */
    PD_RING_RELEASE_EVERY = PD_RING_CAPACITY / 8,
};

/* Starts as zeros. The shared words are two lines apart, as CPUs fetch lines in pairs. */
typedef struct {
    alignas(2 * PD_CACHE_LINE) _Atomic uint64_t released; /* the position up to which the writer may overwrite */
    alignas(2 * PD_CACHE_LINE) _Atomic uint32_t reader_sleeps;
    alignas(2 * PD_CACHE_LINE) _Atomic uint32_t writer_sleeps;
    alignas(2 * PD_CACHE_LINE) uint8_t records[PD_RING_CAPACITY];
} pd_ring;

typedef struct {
    pd_ring *ring;
    uint64_t position; /* of the next record */
    uint64_t released; /* as last seen */
    uint64_t cleared;  /* every line from `position` up to here starts with a zero size */
} pd_ring_writer;

typedef struct {
    pd_ring *ring;
    uint64_t position; /* of the next byte */
    uint64_t released;
    size_t unread; /* in the current record */
} pd_ring_reader;

static inline _Atomic uint32_t *pd_ring_size_at(pd_ring *ring, uint64_t position)
{
    return (_Atomic uint32_t *)&ring->records[position % PD_RING_CAPACITY];
}

static inline bool pd_ring_has_data(const pd_ring_reader *reader)
{
    return reader->unread ||
           atomic_load_explicit(pd_ring_size_at(reader->ring, reader->position), memory_order_relaxed);
}

bool pd_ring_has_room(pd_ring_writer *writer);

/* Writes as much as fits and returns how much. Sets *wake if the reader is asleep and must be woken. */
size_t pd_ring_write(pd_ring_writer *writer, const struct iovec *parts, size_t count, bool *wake);

/* Reads up to `size` bytes of one record: 0 if none has come, -1 if the ring is
 * corrupt. Sets *wake if the writer is asleep and must be woken. */
ssize_t pd_ring_read(pd_ring_reader *reader, uint8_t *to, size_t size, bool *wake);

/* These ask to be woken when there is data, or room. False if there already is, so the caller must not sleep. */
bool pd_ring_await_data(pd_ring_reader *reader);
bool pd_ring_await_room(pd_ring_writer *writer);

#endif
