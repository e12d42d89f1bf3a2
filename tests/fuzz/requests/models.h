/* The models that the rig serves. Each multiplies by a factor that differs between its two editions. */
#ifndef PD_FUZZ_MODELS_H
#define PD_FUZZ_MODELS_H

#include "serve/version.h"

typedef enum {
    SCALE,  /* [N, 4] */
    FREE,   /* [N, T], which takes a plan for each T */
    FAN,    /* [N, 1] to [N, FAN_WIDTH], for large replies */
    TOTAL,  /* adds its input to its state, and scales that */
    POLICY, /* SCALE, under a categorical head */
    MODELS,
} model_kind;

enum { EDITIONS = 2, WIDTH = 4, FAN_WIDTH = 2048 };

extern const char *const model_names[MODELS];

/* MODELS if none has that name. */
model_kind model_named(const char *name);

/* Borrowed until models_refresh(). */
pd_model_version *model_version(model_kind kind, size_t edition);

/* The factor of the edition with that fingerprint, which must exist. */
float model_factor(model_kind kind, uint64_t fingerprint);

/* Makes anew the versions that a run has changed. Nobody may still hold one. */
void models_refresh(void);

#endif
