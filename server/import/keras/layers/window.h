/* Windows that slide over the spatial axes, for convolution and pooling.
 *
 * ONNX has the channels first. Transposes between two such layers cancel. */
#ifndef PD_IMPORT_WINDOW_H
#define PD_IMPORT_WINDOW_H

#include "import/keras/call.h"

typedef struct {
    pd_shape size, strides, dilations;
    const char *padding; /* "valid", "same" or "causal" */
} pd_window;

/* From the layer's data format to ONNX's, and back. */
pd_value *pd_channels_first(pd_call *call, pd_value *x);
pd_value *pd_channels_back(pd_call *call, pd_value *x);

/* The input, which must have as many spatial axes as the layer's row says, with its channels first. */
pd_value *pd_spatial_input(pd_call *call);

/* Strides of 1, and no dilation. */
pd_window pd_plain_window(pd_shape size, const char *padding);

/* With the layer's strides, dilation and padding. */
pd_window pd_read_window(pd_call *call, pd_shape size);

/* The spatial dimensions of a kernel in Keras's layout. */
pd_shape pd_kernel_size(const pd_value *kernel);

/* The distance from a window's first element to its last, plus one. */
int64_t pd_window_span(const pd_window *window, size_t axis);

/* Gives a node the window's size, strides and dilations. */
pd_value *pd_set_window(pd_value *result, const pd_window *window);

/* Emits an operator that slides the window over its first input. */
pd_value *pd_slide(const char *op, pd_values inputs, int64_t channels, const pd_window *window);

/* The kernel is in Keras's layout, and its shape gives the number of groups. The bias may be NULL. */
pd_value *pd_convolve(pd_value *x, pd_value *kernel, pd_value *bias, const pd_window *window);

#endif
