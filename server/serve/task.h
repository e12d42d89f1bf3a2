/* A large job, cut into slices of rows. Its own worker takes slices in turn
 * with its other large jobs; the other workers take them when they are idle.
 *
 * Threads: a task is shared and counted. Its job, and the job's plan, may be
 * touched only by its own worker or by one that has claimed a slice. */
#ifndef PD_TASK_H
#define PD_TASK_H

#include "serve/runner.h"

/* Never ends the job before it returns. */
bool pd_task_start(pd_runner *runner, pd_job *job, pd_error *err);

/* Runs one slice: of the runner's own jobs, or of anyone's if it is idle. True if it ran one. */
bool pd_tasks_run_slice(pd_runner *runner, bool is_idle);

/* For a runner that stops, after every job has ended. */
void pd_tasks_leave_all(pd_runner *runner);

#endif
