#include "kernels/isa/parts.h"

#define QUOTE(text) #text
#define NAME(isa) QUOTE(isa)

const pd_kernels PD_PER_ISA(pd_kernels) = {
    .name = NAME(PD_ISA),
    .lanes = PD_LANES,
    .unary = PD_PER_ISA(pd_unary_kernels),
    .binary = PD_PER_ISA(pd_binary_kernels),
    .binary_rows = PD_PER_ISA(pd_binary_rows_kernels),
    .transpose = PD_PER_ISA(pd_transpose),
    .reduce = &PD_PER_ISA(pd_reduce_kernels),
    .normalize = &PD_PER_ISA(pd_normalize_kernels),
    .multiply_panels = PD_PER_ISA(pd_multiply_panels),
    .multiply_columns = PD_PER_ISA(pd_multiply_columns),
    .depthwise = PD_PER_ISA(pd_depthwise),
    .winograd_filters = PD_PER_ISA(pd_winograd_filters),
    .winograd_input = PD_PER_ISA(pd_winograd_input),
    .winograd_output = PD_PER_ISA(pd_winograd_output),
    .advance_cell = PD_PER_ISA(pd_advance_cell),
    .reset_hidden = PD_PER_ISA(pd_reset_hidden),
};
