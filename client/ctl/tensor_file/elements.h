/* Collects the numbers of a text, converting each to one element type as it comes. */
#ifndef PD_ELEMENTS_H
#define PD_ELEMENTS_H

#include <stdio.h>

#include "common/arena.h"
#include "common/util.h"

/* The most that a file, or the tensor read from it, may take. */
#define PD_INPUT_LIMIT PD_GIB

/* A number as it was written. Integers stay exact. */
typedef struct {
    pd_dtype dtype; /* PD_FLOAT64, PD_INT64 or PD_UINT64 */
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    };
} pd_number;

/* Must not move while it is open. */
typedef struct {
    pd_dtype dtype;
    size_t count;
    FILE *stream;
    char *data;
    size_t size;
} pd_elements;

bool pd_elements_open(pd_elements *elements, pd_dtype dtype, pd_error *err);

/* Refuses a number that the type cannot hold. */
bool pd_elements_add(pd_elements *elements, pd_number number, pd_error *err);

void pd_elements_clear(pd_elements *elements);

/* A copy of everything added so far. */
const void *pd_elements_copy(pd_elements *elements, pd_arena *arena, pd_error *err);

void pd_elements_close(pd_elements *elements);

#endif
