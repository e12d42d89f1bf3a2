/* Judges an HTTP response, with json-c alone to read it and its request. */
#ifndef PD_FUZZ_VERDICT_H
#define PD_FUZZ_VERDICT_H

#include "proto/frame.h"

/* Requires valid JSON that is an error or a success, outputs that fill their shapes, and from a model that only
 * scales its input, the right numbers. A NUL must follow the response. */
void judge(pd_span path, pd_span json, pd_span binary, pd_span response);

#endif
