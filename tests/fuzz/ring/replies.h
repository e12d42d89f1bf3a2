/* Makes calls to libpredictd, and answers them with whatever the script says. */
#ifndef PD_FUZZ_REPLIES_H
#define PD_FUZZ_REPLIES_H

#include "proto/frame.h"

void fuzz_replies(pd_span input);

#endif
