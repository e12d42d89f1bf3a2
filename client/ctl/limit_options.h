/* The daemon's limits on models, as flags of the commands that read a model file.
 * The input of each is a pd_model_limits, which it first sets to the defaults. */
#ifndef PD_LIMIT_OPTIONS_H
#define PD_LIMIT_OPTIONS_H

#include <argp.h>

#include "common/model_limits.h"

extern const struct argp pd_import_limit_options; /* those on reading it */
extern const struct argp pd_model_limit_options;  /* and those on running it too */

#endif
