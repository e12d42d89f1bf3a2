#include "common/bulk.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

#define WORTH_A_CALL (64 * PD_KIB)

typedef struct spare {
    struct spare *next;
    size_t size;
} spare;

static struct {
    atomic_bool are_kept; /* read without the lock, which a client that forks must never hold */
    pthread_mutex_t lock;
    spare *first;
    void (*on_spare)(void *context);
    void *context;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *ask_for_huge_pages(void *memory, size_t size)
{
    madvise(memory, size - size % PD_HUGE_PAGE, MADV_HUGEPAGE); /* without them, it is only slower */
    return memory;
}

/* malloc() might give a hole in its heap, whose small pages are there already and would stay. */
static void *map(size_t size)
{
    const size_t kept = pd_round_up(size, (size_t)getpagesize());
    uint8_t *wide = mmap(NULL, kept + PD_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (wide == MAP_FAILED)
        return NULL;

    const size_t before = -(uintptr_t)wide % PD_HUGE_PAGE;
    if (before > 0)
        munmap(wide, before);
    munmap(wide + before + kept, PD_HUGE_PAGE - before);
    return ask_for_huge_pages(wide + before, size);
}

static void unmap(void *memory, size_t size)
{
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    munmap(memory, size);
}

static spare *take_spare(size_t size)
{
    spare *found;

    pthread_mutex_lock(&spares.lock);
    LL_SEARCH_SCALAR(spares.first, found, size, size);
    if (found) {
        LL_DELETE(spares.first, found);
        ASAN_UNPOISON_MEMORY_REGION(found, size);
    }
    pthread_mutex_unlock(&spares.lock);
    return found;
}

static bool add_spare(spare *block, size_t size)
{
    pthread_mutex_lock(&spares.lock);

    const bool is_kept = spares.are_kept;
    if (is_kept) {
        ASAN_POISON_MEMORY_REGION(block + 1, size - sizeof *block);
        *block = (spare){spares.first, size};
        spares.first = block;
        spares.on_spare(spares.context);
    }
    pthread_mutex_unlock(&spares.lock);
    return is_kept;
}

void pd_bulk_free_spares(void)
{
    spare *block, *next;

    pthread_mutex_lock(&spares.lock);
    spare *all = spares.first;
    spares.first = NULL;
    pthread_mutex_unlock(&spares.lock);
    LL_FOREACH_SAFE (all, block, next)
        unmap(block, block->size);
}

void pd_bulk_keep_spares(void (*on_spare)(void *context), void *context)
{
    pthread_mutex_lock(&spares.lock);
    spares.on_spare = on_spare;
    spares.context = context;
    spares.are_kept = on_spare != NULL;
    pthread_mutex_unlock(&spares.lock);
}

static void *populate(uint8_t *memory, size_t size)
{
    if (memory && size >= WORTH_A_CALL) {
        const size_t offset = (uintptr_t)memory % (size_t)getpagesize();
        madvise(memory - offset, offset + size, MADV_POPULATE_WRITE); /* without it, it is only slower */
    }
    return memory;
}

void *pd_bulk_reserve(size_t size)
{
    if (size < PD_HUGE_PAGE)
        return malloc(size);
    if (spares.are_kept) {
        spare *found = take_spare(size);
        if (found)
            return found;
        pd_bulk_free_spares(); /* so that they never add to the peak */
    }
    return map(size);
}

void *pd_bulk_alloc(size_t size)
{
    return populate(pd_bulk_reserve(size), size);
}

void pd_bulk_release(void *memory, size_t size)
{
    if (size < PD_HUGE_PAGE)
        free(memory);
    else if (!spares.are_kept || !add_spare(memory, size))
        unmap(memory, size);
}

void *pd_bulk_malloc(size_t size)
{
    void *memory;

    /* Not aligned: glibc cannot reuse an aligned block's place for another of its size, so its heap would spread. */
    if (size < PD_HUGE_PAGE)
        return populate(malloc(size), size);
    if (posix_memalign(&memory, PD_HUGE_PAGE, size) != 0)
        return NULL;
    return populate(ask_for_huge_pages(memory, size), size);
}
