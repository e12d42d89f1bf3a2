#include "kernels/pages.h"

#include <sys/mman.h>

#include "common/util.h"

#define HUGE_PAGE (2 * PD_MIB)
#define WORTH_A_PAGE (192 * PD_KIB)

/* Lies in the first cache line of its own pages. */
typedef struct pd_region {
    struct pd_region *next;
    size_t size, used;
} pd_region;

/* Maps a page more than it needs, and trims both ends to be aligned. */
static pd_region *add_region(pd_pages *pages, size_t needed)
{
    const size_t size = pd_round_up(PD_CACHE_LINE + needed, HUGE_PAGE);
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (mapped == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        return NULL;

    const size_t before = -(uintptr_t)mapped % HUGE_PAGE;
    pd_region *region = (pd_region *)(mapped + before);

    if (before)
        munmap(mapped, before);
    munmap(mapped + before + size, HUGE_PAGE - before);
    madvise(region, size, MADV_HUGEPAGE); /* where huge pages are switched off, small ones serve */
    *region = (pd_region){pages->regions, size, PD_CACHE_LINE};
    return pages->regions = region;
}

void *pd_pages_alloc(pd_pages *pages, size_t size)
{
    pd_region *region = pages->regions;

    size = pd_round_up(size, PD_CACHE_LINE);
    while (region && size > region->size - region->used)
        region = region->next;
    if (!region && size >= WORTH_A_PAGE)
        region = add_region(pages, size);
    if (!region)
        return NULL;
    region->used += size;
    return (char *)region + region->used - size;
}

void pd_pages_free(pd_pages *pages)
{
    while (pages->regions) {
        pd_region *region = pages->regions;

        pages->regions = region->next;
        munmap(region, region->size);
    }
}
