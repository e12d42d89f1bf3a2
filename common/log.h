/* The daemon's log: one line per event on standard error.
 *
 * Control characters are replaced, so that no file name or client's text can
 * forge a line. Threads: any may log. */
#ifndef PD_LOG_H
#define PD_LOG_H

#include "common/error.h"

typedef enum { PD_LOG_ERROR = 3, PD_LOG_WARNING = 4, PD_LOG_INFO = 6 } pd_log_level; /* syslog's numbers */

void pd_log(pd_log_level level, const char *format, ...) PD_PRINTF(2);

/* For events that a client can cause at will. Past ten lines a second from one place in the code, or while the log's
 * reader is stuck, they are only counted. So a flood of one kind hides no other, and holds up no worker. */
#define pd_log_limited(level, ...)                 \
    do {                                           \
        static pd_log_limit limit;                 \
        pd_log_within(&limit, level, __VA_ARGS__); \
    } while (0)

/* Starts as zeros. */
typedef struct {
    _Atomic uint64_t second, lines, left_out;
} pd_log_limit;

void pd_log_within(pd_log_limit *limit, pd_log_level level, const char *format, ...) PD_PRINTF(3);

#endif
