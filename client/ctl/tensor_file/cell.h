/* What one cell of a CSV file holds. */
#ifndef PD_CELL_H
#define PD_CELL_H

#include "client/ctl/tensor_file/elements.h"

typedef enum {
    PD_CELL_NUMBER,
    PD_CELL_LABEL,    /* words that could be a title or a column's name */
    PD_CELL_DOUBTFUL, /* words round a number: a title such as "2027 run", or bad data such as "tensor(0.5)" */
    PD_CELL_BROKEN,   /* it looks like a mistyped, missing or oversized number */
} pd_cell_kind;

typedef struct {
    pd_cell_kind kind;
    pd_number number;
    char decimal_mark;     /* '.', ',' or 0 */
    bool could_be_grouped; /* the mark could also separate thousands, as in 1,234 */
    const char *advice;    /* if it is no number: the end of a message, or "" */
} pd_cell;

/* `text` is not empty. Its minus signs and spaces may be made plain ones. */
void pd_cell_read(char *text, pd_cell *cell);

#endif
