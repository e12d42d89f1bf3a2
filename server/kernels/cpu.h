/* Which instruction sets an x86 CPU runs. Safe in any thread, and before main(). */
#ifndef PD_CPU_H
#define PD_CPU_H

#include <stdbool.h>

#ifdef __x86_64__
static inline bool pd_cpu_has_avx2(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static inline bool pd_cpu_has_avx512(void)
{
    return pd_cpu_has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
}
#endif

#endif
