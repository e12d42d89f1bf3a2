#include "common/spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <unistd.h>

/* Not a session of its own: that would be another scheduling group too, to which our yields would not hand the core. */
int pd_spawn(char *const argv[], int input, int output, int errors, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);

    const bool is_prepared = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO) == 0 &&
                             posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) == 0 &&
                             posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO) == 0 &&
                             posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1) == 0;
    const int failure = is_prepared ? posix_spawn(pid, argv[0], &files, &attributes, argv, environ) : ENOMEM;

    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}
