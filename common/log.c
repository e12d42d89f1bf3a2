#include "common/log.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

enum { LINE_MAX_BYTES = 1024, LINES_PER_SECOND = 10 };

/* The variable is inherited, so it counts only if it names our standard error. */
static bool goes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    char ours[48];

    if (!journal || fstat(STDERR_FILENO, &stream) != 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return strcmp(journal, ours) == 0;
}

static char *write_heading(char *line, pd_log_level level)
{
    /* The journal adds the time and our name, and reads the priority from this prefix. */
    if (goes_to_journal())
        return line + sprintf(line, "<%d>", level);
    line = stpcpy(line, "predictd: ");
    return stpcpy(line, level == PD_LOG_ERROR ? "error: " : level == PD_LOG_WARNING ? "warning: " : "");
}

void pd_log(pd_log_level level, const char *format, ...)
{
    char line[LINE_MAX_BYTES];
    char *end = write_heading(line, level);
    pd_error ignored;
    va_list args;

    va_start(args, format);
    vsnprintf(end, sizeof line - (size_t)(end - line), format, args);
    va_end(args);
    pd_text_make_printable(line);
    end += strlen(end);
    *end++ = '\n';
    pd_file_write_fd(STDERR_FILENO, line, (size_t)(end - line), &ignored);
}

static bool has_room(pd_log_limit *limit)
{
    uint64_t second = pd_now_ns() / PD_SECOND;
    struct pollfd log = {STDERR_FILENO, POLLOUT};

    if (atomic_exchange(&limit->second, second) != second)
        limit->lines = 0;
    return limit->lines++ < LINES_PER_SECOND && poll(&log, 1, 0) == 1;
}

void pd_log_within(pd_log_limit *limit, pd_log_level level, const char *format, ...)
{
    char text[LINE_MAX_BYTES];
    va_list args;

    if (!has_room(limit)) {
        limit->left_out++;
        return;
    }
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    uint64_t left_out = atomic_exchange(&limit->left_out, 0);
    if (left_out > 0)
        pd_log(level, "%s (%" PRIu64 " more like this were left out)", text, left_out);
    else
        pd_log(level, "%s", text);
}
