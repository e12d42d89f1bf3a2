#include "kernels/kernels.h"

#include "kernels/cpu.h"

extern const pd_kernels pd_kernels_portable, pd_kernels_avx2, pd_kernels_avx512;

const pd_kernels *pd_kernels_pick(size_t max_lanes)
{
#ifdef __x86_64__
    if (max_lanes >= PD_LANES_AVX512 && pd_cpu_has_avx512())
        return &pd_kernels_avx512;
    if (max_lanes >= PD_LANES_AVX2 && pd_cpu_has_avx2())
        return &pd_kernels_avx2;
#endif
    return &pd_kernels_portable;
}
