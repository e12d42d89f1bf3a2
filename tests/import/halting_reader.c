/* Preloaded. In $HALTED_PROGRAM, the first read() takes half of what it asks for, and the program then stops. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
__attribute__((visibility("default"))) ssize_t read(int fd, void *buffer, size_t size)
{
    static bool has_stopped;
    const char *program = getenv("HALTED_PROGRAM");
    const bool stops = !has_stopped && program && strcmp(program_invocation_short_name, program) == 0;
    const ssize_t got = syscall(SYS_read, fd, buffer, stops ? size / 2 : size);

    if (stops) {
        has_stopped = true;
        raise(SIGSTOP);
    }
    return got;
}
