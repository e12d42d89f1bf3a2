/* A graph in its final form: steps in order, over fixed places in an arena.
 * A plan has one, and so has each branch or loop body that a request's data controls. */
#ifndef PD_PROGRAM_H
#define PD_PROGRAM_H

#include "engine/graph.h"

typedef struct {
    const pd_step *steps;
    size_t step_count;
    size_t scratch_size, sample_size; /* both multiples of a cache line */
    const pd_operand *inputs, *outputs;
    uint64_t fixed_ns, sample_ns;
    const pd_step_info *infos; /* one for each step */
} pd_program;

/* Runs the passes and lays out a graph whose inputs and outputs are set. It lasts as long as the plan.
 * With `keeps_inputs`, no step overwrites an input. */
bool pd_program_build(pd_program *program, pd_graph *graph, bool keeps_inputs);

/* Runs steps [first, end), and pauses between them when it is time. */
bool pd_program_run(const pd_program *program, size_t first, size_t end, pd_frame *frame);

static inline void *pd_operand_address(const pd_operand *operand, uint8_t *tensors, size_t samples)
{
    return operand->constant ? (void *)operand->constant : tensors + operand->offset * samples;
}

#endif
