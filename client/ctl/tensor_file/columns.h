/* Columns go by position. This notices names above them that say otherwise. */
#ifndef PD_COLUMNS_H
#define PD_COLUMNS_H

#include "common/error.h"
#include "common/util.h"

/* What one row's names have shown so far. Starts as {0}. */
typedef struct {
    const char *other_input; /* of the model, which one of them names */
    size_t count;
    bool is_mixed; /* they are not all one word with a number, as in obs_0 or obs[0] */
    uint64_t word; /* its hash */
    uint64_t lowest, highest, previous;
    size_t first_to_fall; /* counted from 1; 0 while the numbers rise */
} pd_column_names;

/* The file is for the signature's `input`. */
void pd_column_names_add(pd_column_names *names, const char *name, const pd_signature *signature, size_t input);

bool pd_column_names_check(const pd_column_names *names, pd_error *err);

#endif
