/* Matches a word that a person typed, in any case, with one of a few names. */
#ifndef PD_CHOICE_H
#define PD_CHOICE_H

#include "common/error.h"

/* `names` ends with NULL. Returns the word's index, or -1 with an error that lists them. */
int pd_choose(const char *word, const char *const names[], pd_error *err);

#endif
