/* Starts another of our programs. */
#ifndef PD_SPAWN_H
#define PD_SPAWN_H

#include <sys/types.h>

/* Returns 0 or an errno value. The child gets these three as its standard streams, in this order, and no other
 * descriptor, blocked signal or ignored one. A process group of its own keeps the terminal's Ctrl-C away from it. */
int pd_spawn(char *const argv[], int input, int output, int errors, pid_t *pid);

#endif
