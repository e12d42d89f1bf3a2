/* A model file loaded into this process's own engine, for the commands that need no daemon. */
#ifndef PD_LOCAL_MODEL_H
#define PD_LOCAL_MODEL_H

#include <argp.h>

#include "client/ctl/report.h"
#include "engine/plan.h"

typedef struct {
    pd_engine_options engine;
    pd_model_limits limits;
    char *shapes[PD_MAX_PORTS]; /* the values of --shape */
    size_t shape_count;
} pd_local_settings;

/* --shape, --math, --isa, --assume-rows and the limits. Its input is a pd_local_settings. */
extern const struct argp pd_local_options;

/* The caller owns the result. */
pd_network *pd_local_load(const char *path, const pd_local_settings *settings, pd_error *err);

/* Each input's shape: the one that --shape gives, else the declared one with a
 * single row. PD_BAD_INPUT if that leaves a size open. */
bool pd_local_shapes(const pd_network *network, const pd_local_settings *settings, pd_shape shapes[], pd_error *err);

/* Checks the shapes as the daemon would. The caller owns the result. */
pd_plan *pd_local_compile(pd_network *network, const pd_shape shapes[], pd_error *err);

/* Adds "inputs": the name, type and shape of each. */
void pd_put_request(json_object *object, const pd_network *network, const pd_shape shapes[]);

/* Adds {name, op, kernel, shape, flops} to the list, and returns it. The last two are one sample's. */
json_object *pd_append_step(json_object *list, const pd_step_info *step);

/* Reads up to `room` whole numbers that `separators` part. Returns how many, or 0 if the text is anything else. */
size_t pd_parse_sizes(const char *text, const char *separators, int64_t sizes[], size_t room);

#endif
