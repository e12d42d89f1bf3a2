#include "kernels/winograd.h"

/* The transform is linear and goes element by element, so it can follow the packing, whatever the layout. */
void pd_winograd_pack(const pd_kernels *kernels, const pd_matrix *matrix, uint8_t *memory, const float *filters)
{
    const size_t size = pd_matrix_size(matrix);

    for (size_t tap = 0; tap < PD_WINOGRAD_TAPS; tap++)
        pd_matrix_pack(kernels, matrix, memory + tap * size,
                       &(pd_matrix_source){filters + tap, PD_WINOGRAD_TAPS, PD_WINOGRAD_TAPS * matrix->depth});
    for (size_t point = PD_WINOGRAD_TAPS; point < PD_WINOGRAD_POINTS; point++)
        pd_matrix_pack_bias(matrix, memory + point * size, NULL);
    kernels->winograd_filters(pd_matrix_weights_in(matrix, memory), size / sizeof(float),
                              matrix->padded_depth * matrix->padded_columns);
}
