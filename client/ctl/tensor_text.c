#include "client/ctl/tensor_text.h"

#include "common/number.h"
#include "common/tensor.h"

static void print_element(FILE *stream, const void *element, pd_dtype dtype)
{
    char text[PD_NUMBER_TEXT_MAX];

    fwrite_unlocked(text, 1, (size_t)(pd_number_print(text, element, dtype) - text), stream);
}

/* Returns the element after those printed. */
static const uint8_t *print_axis(FILE *stream, const pd_tensor *tensor, size_t axis, const uint8_t *next,
                                 bool row_per_line)
{
    if (axis == tensor->shape.rank) {
        print_element(stream, next, tensor->dtype);
        return next + pd_dtype_size(tensor->dtype);
    }
    fputc_unlocked('[', stream);
    for (int64_t i = 0; i < tensor->shape.dims[axis]; i++) {
        if (i > 0 && row_per_line && axis + 1 < tensor->shape.rank)
            fprintf(stream, ",\n%*s", (int)axis + 1, "");
        else if (i > 0)
            fputs_unlocked(", ", stream);
        next = print_axis(stream, tensor, axis + 1, next, row_per_line);
    }
    fputc_unlocked(']', stream);
    return next;
}

void pd_tensor_print(FILE *stream, const pd_tensor *tensor, bool row_per_line)
{
    print_axis(stream, tensor, 0, tensor->data, row_per_line);
}
