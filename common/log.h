/* The daemon's log: one line per event on standard error.
 *
 * Control characters are replaced, so that no file name or client's text can
 * forge a line. Threads: any may log. */
#ifndef PD_LOG_H
#define PD_LOG_H

#include "common/error.h"

typedef enum { PD_LOG_ERROR = 3, PD_LOG_WARNING = 4, PD_LOG_INFO = 6 } pd_log_level; /* syslog's numbers */

void pd_log(pd_log_level level, const char *format, ...) PD_PRINTF(2);

/* For events that a client can cause at will: past ten lines a second, they are only counted. */
void pd_log_limited(pd_log_level level, const char *format, ...) PD_PRINTF(2);

#endif
