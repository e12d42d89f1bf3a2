#include "serve/memory.h"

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
