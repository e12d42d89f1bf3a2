/* The main thread: starts everything, accepts connections, obeys signals, and stops everything. */
#ifndef PD_DAEMON_H
#define PD_DAEMON_H

#include "daemon/flags.h"

/* Returns when the daemon has stopped. Every failure has been logged. */
bool pd_daemon_run(const pd_flags *flags);

#endif
