/* Lets a long kernel's caller do other work at intervals.
 *
 * Threads: a pacer belongs to the thread that runs the kernel. */
#ifndef PD_PACER_H
#define PD_PACER_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t *ns_to_pause;
    void (*pause)(void *context); /* refills *ns_to_pause; may run other kernels */
    void *context;
} pd_pacer;

static inline void pd_pace(const pd_pacer *pacer, size_t ns)
{
    *pacer->ns_to_pause -= (int64_t)ns;
    if (*pacer->ns_to_pause < 0)
        pacer->pause(pacer->context);
}

/* Rough costs on a core of 3 GHz. */
static inline size_t pd_multiply_adds_ns(size_t count, size_t lanes)
{
    return count / (lanes * 6);
}

static inline size_t pd_stream_ns(size_t floats)
{
    return floats / 16;
}

#endif
