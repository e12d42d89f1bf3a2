#include "client/ctl/tensor_text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/convert.h"
#include "common/tensor.h"

static void print_real(FILE *stream, double value, bool is_double)
{
    char text[40];

    if (!isfinite(value)) {
        fputs(isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity", stream);
        return;
    }
    /* %g drops trailing zeros, so the first try also covers every shorter form. */
    for (int digits = is_double ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        const double read = strtod(text, NULL);
        if ((is_double ? read : (float)read) == value)
            break;
    }
    fputs(text, stream);
    if (!strpbrk(text, ".e"))
        fputs(".0", stream);
}

static void print_element(FILE *stream, const void *element, pd_dtype dtype)
{
    pd_error unused; /* widening cannot fail */
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    } wide;

    pd_convert(&wide,
               pd_dtype_is_float(dtype) ? PD_FLOAT64
               : dtype == PD_UINT64     ? PD_UINT64
                                        : PD_INT64,
               element, dtype, 1, &unused);
    if (pd_dtype_is_float(dtype))
        print_real(stream, wide.real, dtype == PD_FLOAT64);
    else if (dtype == PD_BOOL)
        fputs(wide.integer ? "true" : "false", stream);
    else if (dtype == PD_UINT64)
        fprintf(stream, "%" PRIu64, wide.natural);
    else
        fprintf(stream, "%" PRId64, wide.integer);
}

/* Returns the element after those printed. */
static const uint8_t *print_axis(FILE *stream, const pd_tensor *tensor, size_t axis, const uint8_t *next,
                                 bool row_per_line)
{
    if (axis == tensor->shape.rank) {
        print_element(stream, next, tensor->dtype);
        return next + pd_dtype_size(tensor->dtype);
    }
    fputc('[', stream);
    for (int64_t i = 0; i < tensor->shape.dims[axis]; i++) {
        if (i > 0 && row_per_line && axis + 1 < tensor->shape.rank)
            fprintf(stream, ",\n%*s", (int)axis + 1, "");
        else if (i > 0)
            fputs(", ", stream);
        next = print_axis(stream, tensor, axis + 1, next, row_per_line);
    }
    fputc(']', stream);
    return next;
}

void pd_tensor_print(FILE *stream, const pd_tensor *tensor, bool row_per_line)
{
    print_axis(stream, tensor, 0, tensor->data, row_per_line);
}
