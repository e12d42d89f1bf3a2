/* Checks text that strangers wrote. Needs a UTF-8 LC_CTYPE. */
#ifndef PD_TEXT_H
#define PD_TEXT_H

#include <stddef.h>

/* The length of the part before the first control character, or the first byte that is not UTF-8. */
size_t pd_text_printable_length(const char *text);

/* Replaces each of those with a question mark. */
void pd_text_make_printable(char *text);

#endif
