/* Collects the numbers of a text, converting each to one element type as it comes. */
#ifndef PD_ELEMENTS_H
#define PD_ELEMENTS_H

#include "common/number.h"
#include "common/util.h"

/* The most that a file, or the tensor read from it, may take. */
#define PD_INPUT_LIMIT PD_GIB

/* Starts with its type alone. The owner frees bytes.data. */
typedef struct {
    pd_dtype dtype;
    pd_bytes bytes;
    size_t capacity;
} pd_elements;

/* Refuses a number that the type cannot hold. */
bool pd_elements_add(pd_elements *elements, pd_number number, pd_error *err);

#endif
