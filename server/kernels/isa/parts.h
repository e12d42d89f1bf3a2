/* What each file of this folder gives to its instruction set's table. */
#ifndef PD_PARTS_H
#define PD_PARTS_H

#include "kernels/isa/vec.h"
#include "kernels/kernels.h"

extern pd_unary_kernel *const PD_PER_ISA(pd_unary_kernels)[PD_UNARY_COUNT];
extern pd_binary_kernel *const PD_PER_ISA(pd_binary_kernels)[PD_BINARY_COUNT];

#endif
