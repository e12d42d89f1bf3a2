/* Recurrence: the part of a recurrent layer that must go step by step, in one direction.
 *
 * Threads: as in op.h. */
#ifndef PD_RECURRENCE_H
#define PD_RECURRENCE_H

#include "engine/op.h"
#include "kernels/cell.h"

/* All but the first two are optional. */
enum {
    PD_RECURRENCE_DRIVE,     /* [batch, steps, gates * units]: what the inputs add to each gate */
    PD_RECURRENCE_WEIGHTS,   /* [gates * units, units] */
    PD_RECURRENCE_BIAS,      /* gates * units */
    PD_RECURRENCE_LENGTHS,   /* [batch] */
    PD_RECURRENCE_HIDDEN,    /* [batch, units] */
    PD_RECURRENCE_MEMORY,    /* [batch, units] */
    PD_RECURRENCE_PEEPHOLES, /* [3, units] */
    PD_RECURRENCE_INPUTS,
};

/* [batch, steps, units], then [batch, units] twice. */
enum { PD_RECURRENCE_SEQUENCE, PD_RECURRENCE_LAST_HIDDEN, PD_RECURRENCE_LAST_MEMORY, PD_RECURRENCE_OUTPUTS };

bool pd_emit_recurrence(pd_node *origin, const pd_cell *cell, bool is_reverse,
                        pd_value *const inputs[PD_RECURRENCE_INPUTS], pd_value *outputs[PD_RECURRENCE_OUTPUTS]);

#endif
