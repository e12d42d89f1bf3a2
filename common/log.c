#include "common/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

enum { LINE_MAX_BYTES = 1024, LINES_PER_SECOND = 10 };

static char *write_heading(char *line, pd_log_level level)
{
    /* The journal adds the time and our name, and reads the priority from this prefix. */
    if (getenv("JOURNAL_STREAM"))
        return line + sprintf(line, "<%d>", level);
    return stpcpy(line, level == PD_LOG_WARNING ? "predictd: warning: " : "predictd: ");
}

__attribute__((format(printf, 2, 0))) static void write_line(pd_log_level level, const char *format, va_list args)
{
    char line[LINE_MAX_BYTES];
    char *end = write_heading(line, level);
    pd_error ignored;

    vsnprintf(end, sizeof line - (size_t)(end - line), format, args);
    pd_text_make_printable(line);
    end += strlen(end);
    *end++ = '\n';
    pd_file_write_fd(STDERR_FILENO, line, (size_t)(end - line), &ignored);
}

void pd_log(pd_log_level level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line(level, format, args);
    va_end(args);
}

void pd_log_limited(pd_log_level level, const char *format, ...)
{
    static _Atomic uint64_t second, lines;
    uint64_t now = pd_now_ns() / PD_SECOND;
    va_list args;

    if (atomic_exchange(&second, now) != now) {
        uint64_t before = atomic_exchange(&lines, 0);
        if (before > LINES_PER_SECOND)
            pd_log(PD_LOG_WARNING, "%lu similar lines were left out", (unsigned long)(before - LINES_PER_SECOND));
    }
    if (atomic_fetch_add(&lines, 1) >= LINES_PER_SECOND)
        return;
    va_start(args, format);
    write_line(level, format, args);
    va_end(args);
}
