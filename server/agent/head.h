/* Turns a model's outputs into an action. The arithmetic is in engine/ops/choice.c and gaussian.c. */
#ifndef PD_AGENT_HEAD_H
#define PD_AGENT_HEAD_H

#include <predictd.pb-c.h>

#include "agent/edit.h"

/* The caller sets the first three. */
typedef struct {
    const Pd__Wire__Agent *agent;
    const Pd__Wire__Head *settings;
    const Pd__Wire__Sampling *sampling; /* NULL for a plain prediction */

    pd_port source, log_std; /* the outputs that it consumes; the second may have no name */
    int64_t rows, width;     /* that its ports declare */
    const char *mask, *epsilon;
} pd_head;

/* In front of the model: checks the settings, and adds the head's inputs. */
bool pd_head_begin(pd_edit *edit, pd_head *head);

/* Behind the model: adds the head, the agent's action bounds, and their outputs. */
bool pd_head_finish(pd_edit *edit, const pd_head *head);

#endif
