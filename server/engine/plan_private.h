/* What the compiler and the runner both see of a plan. */
#ifndef PD_PLAN_PRIVATE_H
#define PD_PLAN_PRIVATE_H

#include "engine/program.h"

struct pd_plan {
    pd_program program;
    pd_plan_info info;
    pd_arena memory; /* holds all that they point to, but for the network's weights */
};

#endif
