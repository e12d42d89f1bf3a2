/* Runs a plan. Everything here is on the path of a request. */
#include "engine/plan_private.h"

#include <stdlib.h>

enum { PAUSE_EVERY_NS = 20000 };

const pd_plan_info *pd_plan_describe(const pd_plan *plan)
{
    return &plan->info;
}

bool pd_plan_fits(const pd_plan *plan, const pd_shape shapes[], size_t *samples)
{
    const pd_plan_info *info = &plan->info;
    size_t first = info->splits_rows;

    for (size_t i = 0; i < info->input_count; i++) {
        const pd_shape *planned = &info->inputs[i].shape;

        if (shapes[i].rank != planned->rank || (first && shapes[i].dims[0] != shapes[0].dims[0]))
            return false;
        for (size_t axis = first; axis < planned->rank; axis++)
            if (shapes[i].dims[axis] != planned->dims[axis])
                return false;
    }
    *samples = first ? (size_t)shapes[0].dims[0] : 1;
    return true;
}

void *pd_plan_input(const pd_plan *plan, const pd_run *run, size_t input)
{
    return run->arena + plan->program.scratch_size + plan->program.inputs[input].offset * run->samples;
}

const void *pd_plan_output(const pd_plan *plan, const pd_run *run, size_t output)
{
    return pd_operand_address(&plan->program.outputs[output], run->arena + plan->program.scratch_size, run->samples);
}

void pd_frame_pause(pd_frame *frame)
{
    frame->ns_to_pause = PAUSE_EVERY_NS;
    if (frame->run->pause)
        frame->run->pause(frame->run->context);
}

/* Says which step set frame->err. Returns false. */
__attribute__((cold)) static bool blame(const pd_program *program, size_t step, pd_frame *frame)
{
    pd_error_prefix(frame->err, "%s node \"%s\"", program->infos[step].op, program->infos[step].name);
    return false;
}

bool pd_program_run(const pd_program *program, size_t first, size_t end, pd_frame *frame)
{
    for (size_t i = first; i < end; i++) {
        int64_t before = frame->ns_to_pause;

        if (!program->steps[i].run(&program->steps[i], frame))
            return blame(program, i, frame);
        if (frame->ns_to_pause == before) /* the step keeps no count of its own */
            pd_worked(frame, program->infos[i].fixed_ns + frame->samples * program->infos[i].sample_ns);
    }
    return true;
}

static pd_frame begin(const pd_plan *plan, const pd_run *run, pd_error *err)
{
    return (pd_frame){
        .tensors = run->arena + plan->program.scratch_size,
        .samples = run->samples,
        .scratch = run->arena,
        .draws = run->draws,
        .ns_to_pause = PAUSE_EVERY_NS,
        .run = run,
        .err = err,
    };
}

bool pd_plan_run(const pd_plan *plan, const pd_run *run, pd_error *err)
{
    const pd_program *program = &plan->program;
    pd_frame frame = begin(plan, run, err);

    if (program->fixed_ns + run->samples * program->sample_ns > PAUSE_EVERY_NS)
        return pd_program_run(program, 0, program->step_count, &frame);
    for (const pd_step *step = program->steps, *end = step + program->step_count; step < end; step++)
        if (!step->run(step, &frame))
            return blame(program, (size_t)(step - program->steps), &frame);
    return true;
}

size_t pd_plan_step_count(const pd_plan *plan)
{
    return plan->program.step_count;
}

const pd_step_info *pd_plan_step(const pd_plan *plan, size_t step)
{
    return &plan->program.infos[step];
}

bool pd_plan_run_step(const pd_plan *plan, const pd_run *run, size_t step, pd_error *err)
{
    pd_frame frame = begin(plan, run, err);

    return pd_program_run(&plan->program, step, step + 1, &frame);
}

void pd_plan_free(pd_plan *plan)
{
    if (!plan)
        return;
    pd_arena_free(&plan->memory);
    free(plan);
}
