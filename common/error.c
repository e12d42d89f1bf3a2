#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void append(pd_error *err, const char *format, va_list args)
{
    static const char ellipsis[] = "...";
    size_t used = strlen(err->message);
    size_t room = sizeof err->message - used;

    if ((size_t)vsnprintf(err->message + used, room, format, args) < room)
        return;

    /* Cut between characters: protobuf and Python refuse half of one. */
    size_t end = sizeof err->message - sizeof ellipsis;
    while (end > 0 && (err->message[end] & 0xC0) == 0x80)
        end--;
    memcpy(err->message + end, ellipsis, sizeof ellipsis);
}

void pd_error_set(pd_error *err, pd_code code, const char *format, ...)
{
    va_list args;

    err->code = code;
    err->message[0] = '\0';
    va_start(args, format);
    append(err, format, args);
    va_end(args);
}

void pd_error_prefix(pd_error *err, const char *format, ...)
{
    const pd_error cause = *err;
    va_list args;

    err->message[0] = '\0';
    va_start(args, format);
    append(err, format, args);
    va_end(args);
    pd_error_append(err, ": %s", cause.message);
}

void pd_error_append(pd_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    append(err, format, args);
    va_end(args);
}

void pd_error_set_errno(pd_error *err, const char *format, ...)
{
    const int cause = errno;
    va_list args;

    err->code = PD_SYSTEM;
    err->message[0] = '\0';
    va_start(args, format);
    append(err, format, args);
    va_end(args);
    pd_error_append(err, ": %s", strerror(cause));
    errno = cause;
}
