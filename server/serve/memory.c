#include "serve/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool pd_memory_map(size_t size, pd_bytes *memory, pd_error *err)
{
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (data == MAP_FAILED)
        return pd_fail_errno(err, "cannot get %zu MiB for an arena", pd_divide_up(size, PD_MIB));
    madvise(data, size, MADV_HUGEPAGE);
    *memory = (pd_bytes){data, size};
    return true;
}

bool pd_memory_pin(pd_bytes memory)
{
    bool is_locked = mlock(memory.data, memory.size) == 0;

    for (size_t offset = 0, page = (size_t)getpagesize(); offset < memory.size; offset += page)
        memory.data[offset] = 0;
    return is_locked;
}

void pd_memory_unmap(pd_bytes memory)
{
    if (memory.data)
        munmap(memory.data, memory.size);
}

/* uv_resident_set_memory() closes its file by a bare system call, which ThreadSanitizer misses and later misreports. */
size_t pd_memory_resident(void)
{
    char pages[128];
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(pages, sizeof pages, file) ? strchr(pages, ' ') : NULL;

    if (file)
        fclose(file);
    return second ? strtoul(second, NULL, 10) * (size_t)getpagesize() : 0;
}
