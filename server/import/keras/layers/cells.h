/* Runs one recurrent cell over a sequence.
 *
 * Sequences have time as their first axis here, then the batch, then the channels. */
#ifndef PD_IMPORT_CELLS_H
#define PD_IMPORT_CELLS_H

#include "import/keras/call.h"

/* A flag in a cell's configuration: its weights are arranged as cuDNN has them. */
#define PD_CUDNN_LAYOUT "cudnn_layout"

typedef struct {
    pd_call *call;
    const pd_layer *cell;
    pd_value *sequence;
    pd_value *lengths; /* int32; steps past a row's length leave its state alone. NULL if all are whole. */
    pd_values initial; /* empty for zeros */
} pd_cell_run;

/* The cells that a stack holds, or else the cell itself. */
size_t pd_cell_count(const pd_layer *cell);
const pd_layer *pd_cell_at(const pd_layer *cell, size_t index);

size_t pd_state_count(const pd_layer *cell);
pd_shape pd_cell_state_shape(const pd_cell_run *run);

/* Returns the output sequence, which is undefined past a row's length, and sets the last states. */
pd_value *pd_run_cell(const pd_cell_run *run, pd_values *states);

#endif
