/* One entry of a plan, and what an operator's run function may use.
 *
 * A run function handles every sample of the run in one call. A tensor's
 * samples lie back to back from a cache line on, so [rows, K] in each of S
 * samples is one matrix [S * rows, K]. A constant exists once: its stride is 0.
 * An output never overlaps an input, and holds rubbish until it is written.
 *
 * Threads: a step never changes; a frame belongs to one run. */
#ifndef PD_STEP_H
#define PD_STEP_H

#include "engine/plan.h"

typedef struct pd_step pd_step;

/* A tensor of a step. With all fields zero, it is an optional input that is absent. */
typedef struct {
    const void *constant;
    size_t offset; /* in the arena of a run of one sample */
    size_t stride; /* bytes from one sample to the next */
} pd_operand;

/* The state of one run. */
typedef struct {
    uint8_t *tensors;
    size_t samples;
    void *scratch; /* the node's scratch_size, aligned to a cache line; rubbish at the start of each step */
    const pd_draw *draws;
    int64_t ns_to_pause;
    size_t *trips_left; /* inside a Loop: how many more the outermost may make, with those inside it */
    const pd_run *run;
    pd_error *err; /* for `return pd_fail(frame->err, PD_BAD_INPUT, ...)`; the engine adds the node's name */
} pd_frame;

typedef bool pd_run_function(const pd_step *step, pd_frame *frame);

struct pd_step {
    pd_run_function *run;
    const void *params;
    const pd_operand *inputs, *outputs;
    size_t input_count, output_count;
};

static inline void *pd_out(const pd_step *step, const pd_frame *frame, size_t output, size_t sample)
{
    const pd_operand *operand = &step->outputs[output];

    return frame->tensors + operand->offset * frame->samples + operand->stride * sample;
}

/* NULL for an absent input. */
static inline const void *pd_in(const pd_step *step, const pd_frame *frame, size_t input, size_t sample)
{
    const pd_operand *operand = &step->inputs[input];

    if (!operand->stride)
        return operand->constant;
    return frame->tensors + operand->offset * frame->samples + operand->stride * sample;
}

__attribute__((cold)) void pd_frame_pause(pd_frame *frame);

/* A step that can take over 20 microseconds, for one sample or for many, calls
 * this as it goes, with a rough figure for the work since its last call. */
static inline void pd_worked(pd_frame *frame, size_t ns)
{
    frame->ns_to_pause -= (int64_t)ns;
    if (frame->ns_to_pause < 0)
        pd_frame_pause(frame);
}

#endif
