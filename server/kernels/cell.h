/* One step of a recurrent cell, for one sequence, once its products are done. Gates are in ONNX's order.
 *
 * Threads: a cell never changes; a state belongs to one run. */
#ifndef PD_CELL_H
#define PD_CELL_H

#include "kernels/kernels.h"

typedef enum { PD_CELL_RNN, PD_CELL_GRU, PD_CELL_LSTM } pd_cell_kind;

enum { PD_CELL_ACTIVATIONS = 3 };

typedef struct pd_cell {
    pd_cell_kind kind;
    size_t units;
    pd_activation activations[PD_CELL_ACTIVATIONS]; /* of the gates, the candidate and an LSTM's output */
    float clip;                                     /* bounds what goes into the first two; may be infinite */
    bool resets_first;                              /* GRU: the reset gate comes before the recurrent product */
    bool couples_gates;                             /* LSTM: the forget gate is 1 minus the input gate */
} pd_cell;

typedef struct pd_cell_state {
    float *hidden;
    float *memory;          /* an LSTM's */
    const float *peepholes; /* an LSTM's; may be NULL */
} pd_cell_state;

static inline size_t pd_cell_gates(pd_cell_kind kind)
{
    return kind == PD_CELL_LSTM ? 4 : kind == PD_CELL_GRU ? 3 : 1;
}

#endif
