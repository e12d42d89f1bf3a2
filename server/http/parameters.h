/* Reads the "parameters" of an inference request: its deadline, sampling and sequence. Others are ignored, as the
 * protocol lets a client send any. */
#ifndef PD_HTTP_PARAMETERS_H
#define PD_HTTP_PARAMETERS_H

#include "http/question.h"

bool pd_parameters_read(json_object *parameters, pd_question *question, Pd__Wire__Predict *predict, pd_arena *arena,
                        pd_error *err);

#endif
