/* A network compiled for one sample of fixed shapes: a flat list of steps over
 * fixed places in an arena. A run takes any number of samples, and no sample's
 * data reaches another's answer.
 *
 * A sample is one row of a request where the compiler can prove that no
 * operator mixes rows, and the whole request where it cannot.
 *
 * Threads: a plan never changes, so any number of threads may run it at once,
 * each with an arena of its own. */
#ifndef PD_PLAN_H
#define PD_PLAN_H

#include "engine/network.h"

typedef struct pd_plan pd_plan;

/* One input or output of one sample. */
typedef struct {
    pd_dtype dtype;
    pd_shape shape;
    size_t size;    /* in bytes; the samples of a run lie back to back */
    bool is_shared; /* an output that no input affects: a run has one, whatever its samples */
} pd_plan_port;

typedef struct {
    size_t input_count, output_count;
    const pd_plan_port *inputs, *outputs;
    bool splits_rows;      /* a request of N rows is N samples, and its outputs are theirs joined on the first axis */
    bool is_random;        /* a run needs `draws` */
    const char *why_whole; /* if it does not split rows, the reason, for people */

    /* A run needs fixed_size + samples * sample_size bytes of arena. */
    size_t fixed_size, sample_size;

    /* A run takes roughly fixed_ns + samples * sample_ns; fixed_ns is what batching saves. */
    uint64_t fixed_ns, sample_ns;
} pd_plan_info;

/* What a sample's random operators draw from. Equal values give equal draws. */
typedef struct {
    uint64_t seed, step, row;
} pd_draw;

typedef struct {
    uint8_t *arena;       /* aligned to a cache line; its contents need not be anything in particular */
    size_t samples;       /* at least 1 */
    const pd_draw *draws; /* one for each sample */

    /* If set, called after about every 20 microseconds of work, inside long
     * steps too. It may run other plans, in other arenas. */
    void (*pause)(void *context);
    void *context;
} pd_run;

/* Compiles the plan that serves requests of these shapes, one for each input.
 * Slow, so never on a worker. The caller owns the result. */
pd_plan *pd_plan_compile(pd_network *network, const pd_shape shapes[], pd_error *err);

const pd_plan_info *pd_plan_describe(const pd_plan *plan);

/* Whether the plan serves a request of these shapes and, if so, as how many samples, which may be 0. */
bool pd_plan_fits(const pd_plan *plan, const pd_shape shapes[], size_t *samples);

/* Where to put an input's samples before a run. The run may overwrite them. */
void *pd_plan_input(const pd_plan *plan, const pd_run *run, size_t input);

/* Takes no lock and allocates nothing, OpenBLAS aside. Fails with PD_BAD_INPUT
 * if some sample's data is invalid, such as an index out of range. */
bool pd_plan_run(const pd_plan *plan, const pd_run *run, pd_error *err);

/* Where an output's samples are after a run. */
const void *pd_plan_output(const pd_plan *plan, const pd_run *run, size_t output);

/* One step of a plan, for profiles. Its strings last as long as the plan. */
typedef struct {
    const char *name;   /* of the user's node */
    const char *op;     /* its operator, and any that were fused into it: "Gemm+Relu" */
    const char *kernel; /* what computes it */
    pd_shape shape;     /* of its first output */
    uint64_t flops;     /* this and the shape are one sample's */
    uint64_t fixed_ns, sample_ns;
} pd_step_info;

size_t pd_plan_step_count(const pd_plan *plan);
const pd_step_info *pd_plan_step(const pd_plan *plan, size_t step);

/* Running each step in turn is the same as pd_plan_run. */
bool pd_plan_run_step(const pd_plan *plan, const pd_run *run, size_t step, pd_error *err);

/* Every run must have ended. Accepts NULL. */
void pd_plan_free(pd_plan *plan);

#endif
