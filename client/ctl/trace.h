/* Saves the report of `profile` in the Trace Event Format, which Perfetto and chrome://tracing open. */
#ifndef PD_TRACE_H
#define PD_TRACE_H

#include "client/ctl/report.h"

/* Each batch size gets a track, with its steps end to end at their typical times. */
bool pd_trace_save(const char *path, json_object *profile, pd_error *err);

#endif
