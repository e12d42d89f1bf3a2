/* Fills in a pd_error.
 *
 * A function that can fail takes `err` last and returns false or NULL. Callers
 * add context; only the outermost logs or replies. */
#ifndef PD_ERROR_H
#define PD_ERROR_H

#include "common/predictd_types.h"

#define PD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

__attribute__((cold)) void pd_error_set(pd_error *err, pd_code code, const char *format, ...) PD_PRINTF(3);

/* Puts "CONTEXT: " before the message. */
__attribute__((cold)) void pd_error_prefix(pd_error *err, const char *format, ...) PD_PRINTF(2);

/* Continues the message. */
__attribute__((cold)) void pd_error_append(pd_error *err, const char *format, ...) PD_PRINTF(2);

/* Sets PD_SYSTEM and "CONTEXT: " followed by errno's text. */
__attribute__((cold)) void pd_error_set_errno(pd_error *err, const char *format, ...) PD_PRINTF(2);

static inline bool pd_false(void)
{
    return false;
}

/* For `return pd_fail(...)`. Macros, because analysers cannot see what a variadic function returns. */
#define pd_fail(err, code, ...) (pd_error_set(err, code, __VA_ARGS__), pd_false())
#define pd_fail_errno(err, ...) (pd_error_set_errno(err, __VA_ARGS__), pd_false())
#define pd_fail_memory(err) pd_fail(err, PD_SYSTEM, "out of memory")

#endif
