/* Preloaded into the program that $STARVED_PROGRAM names. The file $STARVATION holds two 64-bit numbers: a countdown
 * that makes one allocation fail as it reaches 0, and the number of blocks in use. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);

static struct {
    atomic_long countdown, in_use;
} unshared, *shared = &unshared;

__attribute__((constructor)) static void start(void)
{
    const char *program = getenv("STARVED_PROGRAM"), *path = getenv("STARVATION");

    if (program && path && strcmp(program, program_invocation_short_name) == 0)
        shared = mmap(NULL, sizeof *shared, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
}

static bool fails(bool adds_a_block)
{
    if (--shared->countdown == 0) {
        errno = ENOMEM;
        return true;
    }
    shared->in_use += adds_a_block;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
void *malloc(size_t size)
{
    return fails(true) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(true) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails(!memory) ? NULL : __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails(true) ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = aligned_alloc(alignment, size);
    return *memory ? 0 : ENOMEM;
}

void free(void *memory)
{
    shared->in_use -= memory != NULL;
    __libc_free(memory);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
