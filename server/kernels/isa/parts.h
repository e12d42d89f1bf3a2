/* What each file of this folder gives to its instruction set's table. */
#ifndef PD_PARTS_H
#define PD_PARTS_H

#include "kernels/isa/vec.h"
#include "kernels/kernels.h"
#include "kernels/normalize.h"
#include "kernels/reduce.h"

extern const pd_kernels PD_PER_ISA(pd_kernels);

extern pd_unary_kernel *const PD_PER_ISA(pd_unary_kernels)[PD_UNARY_COUNT];
extern pd_binary_kernel *const PD_PER_ISA(pd_binary_kernels)[PD_BINARY_COUNT];
extern pd_binary_rows_kernel *const PD_PER_ISA(pd_binary_rows_kernels)[PD_BINARY_COUNT];
pd_transpose_kernel PD_PER_ISA(pd_transpose);
extern const pd_reduce_kernels PD_PER_ISA(pd_reduce_kernels);
extern const pd_normalize_kernels PD_PER_ISA(pd_normalize_kernels);
pd_product_kernel PD_PER_ISA(pd_multiply_panels), PD_PER_ISA(pd_multiply_columns);
pd_depthwise_kernel PD_PER_ISA(pd_depthwise);
pd_winograd_filter_kernel PD_PER_ISA(pd_winograd_filters);
pd_winograd_input_kernel PD_PER_ISA(pd_winograd_input);
pd_winograd_output_kernel PD_PER_ISA(pd_winograd_output);
pd_cell_kernel PD_PER_ISA(pd_advance_cell), PD_PER_ISA(pd_reset_hidden);

#endif
