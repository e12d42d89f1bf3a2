/* Preloaded into the daemon. Counts, in the file that $CALL_COUNTS names, what worker threads must not do. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#pragma GCC visibility push(default)

enum { ALLOCATIONS, LOCKS, KINDS };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_ulong *counts;
static int (*real_lock)(pthread_mutex_t *);

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("CALL_COUNTS");

    if (path)
        counts = mmap(NULL, KINDS * sizeof *counts, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
}

static void note(int kind)
{
    char thread[16];

    if (counts && prctl(PR_GET_NAME, thread) == 0 && strcmp(thread, "predictd-worker") == 0)
        counts[kind]++;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
void *malloc(size_t size)
{
    note(ALLOCATIONS);
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    note(ALLOCATIONS);
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    note(ALLOCATIONS);
    return __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    note(ALLOCATIONS);
    return __libc_memalign(alignment, size);
}

/* Waking another thread takes its mailbox's lock, so this counts those too. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (!real_lock)
        real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    note(LOCKS);
    return real_lock(mutex);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
