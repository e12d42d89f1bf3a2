/* Makes one change on every daemon that the command line names, all at once, so that a dead one holds up no other. */
#ifndef PD_REPLICAS_H
#define PD_REPLICAS_H

#include "client/ctl/command.h"
#include "client/ctl/report.h"

#define PD_REPLICAS_HELP "Repeat --address to change several daemons at once, with a line of result for each."

typedef struct {
    /* Runs on a thread for each daemon. It may add to that daemon's report. */
    bool (*make)(pd_client *client, void *subject, json_object *report, pd_error *err);
    void *subject;

    /* Tells people of a success, with no newline; NULL if there is no more to say than that. */
    void (*describe)(json_object *report);
} pd_change;

/* Prints each daemon's result as it comes. Fails if any did. */
bool pd_change_replicas(const pd_invocation *call, const pd_change *change, pd_error *err);

#endif
