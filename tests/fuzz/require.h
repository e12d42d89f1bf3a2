/* A fuzzer's assertion, which no build leaves out. */
#ifndef PD_FUZZ_REQUIRE_H
#define PD_FUZZ_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define require(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

#endif
