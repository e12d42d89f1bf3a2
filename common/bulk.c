#include "common/bulk.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util.h"

#define HUGE_PAGE (2 * PD_MIB)
#define WORTH_A_CALL (64 * PD_KIB)

static void *allocate(size_t size)
{
    void *memory;

    /* Not aligned: glibc cannot reuse an aligned block's place for another of its size, so its heap would spread. */
    if (size < HUGE_PAGE)
        return malloc(size);
    return posix_memalign(&memory, HUGE_PAGE, size) == 0 ? memory : NULL;
}

void *pd_bulk_alloc(size_t size)
{
    const size_t in_huge_pages = size - size % HUGE_PAGE;
    void *memory = allocate(size);

    if (!memory)
        return NULL;

    /* Where the kernel takes neither advice, it is only slower. */
    if (in_huge_pages)
        madvise(memory, in_huge_pages, MADV_HUGEPAGE);
    if (size >= WORTH_A_CALL) {
        const size_t offset = (uintptr_t)memory % (size_t)getpagesize();
        madvise((uint8_t *)memory - offset, offset + size, MADV_POPULATE_WRITE);
    }
    return memory;
}
