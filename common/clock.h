/* The one clock that deadlines, windows and measurements use. */
#ifndef PD_CLOCK_H
#define PD_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PD_MICROSECOND UINT64_C(1000)
#define PD_MILLISECOND UINT64_C(1000000)
#define PD_SECOND UINT64_C(1000000000)
#define PD_NEVER UINT64_MAX

static inline uint64_t pd_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PD_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec pd_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / PD_SECOND), .tv_nsec = (long)(ns % PD_SECOND)};
}

#endif
