/* Prints names that strangers chose, so that they cannot steer a terminal. Needs a UTF-8 LC_CTYPE. */
#ifndef PD_CTL_TEXT_H
#define PD_CTL_TEXT_H

#include <stdio.h>

/* Writes control characters and invalid bytes as \xNN. Returns the columns taken; with no stream, only that. */
size_t pd_text_print(FILE *stream, const char *text);

#endif
