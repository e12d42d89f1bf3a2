/* What the soak's models must answer, worked out without any of the daemon's code.
 *
 * Each computes relu(x W0) W1. The weights are small integers that follow from the version, as in models.py, and
 * so are the inputs. So every sum is exact in float32, in whatever order it is taken.
 *
 * Threads: soak_weights() may be called from any, and the rest from one. */
#ifndef SOAK_REFERENCE_H
#define SOAK_REFERENCE_H

#include "common/error.h"

typedef enum {
    SOAK_SMALL,
    SOAK_FILED, /* its new versions come from files; the others' are published as weights */
    SOAK_LARGE,
    SOAK_COUNTER, /* x is the sum of an episode's inputs so far */
    SOAK_POLICY,  /* an action is drawn from the softmax of its outputs over 256 */
    SOAK_MODELS,
} soak_kind;

enum { SOAK_WIDTH = 8, SOAK_ROWS_MAX = 1024, SOAK_DRAWS = 4096, SOAK_DRAW_ROWS = 16 };

typedef struct {
    const char *name;
    size_t widths[3];
} soak_model;

extern const soak_model soak_models[SOAK_MODELS];

typedef struct {
    soak_kind kind;
    size_t rows;
    const float *x;
    uint64_t least_version; /* had been published when it was sent */
    size_t draw;            /* for the policy: which pair of seed and step, below SOAK_DRAWS */
} soak_question;

typedef struct {
    uint64_t version;
    size_t count;
    const float *values;    /* or the log-probabilities */
    const int64_t *actions; /* of the policy */
} soak_answer;

/* Fills in the widths[layer] by widths[layer + 1] matrix. */
void soak_weights(soak_kind kind, uint64_t version, size_t layer, float *weights);

/* Enough for SOAK_ROWS_MAX rows of any model. */
const float *soak_inputs(uint64_t choice);

bool soak_check(const soak_question *question, const soak_answer *answer, pd_error *err);

#endif
