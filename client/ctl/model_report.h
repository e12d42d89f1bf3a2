/* Describes a served model in a report. */
#ifndef PD_MODEL_REPORT_H
#define PD_MODEL_REPORT_H

#include "client/ctl/report.h"
#include "predictd.h"

/* Adds name, version, weight_bytes, head (or null), stateful, inputs and outputs. */
void pd_put_model(json_object *object, const pd_model_info *info);

#endif
