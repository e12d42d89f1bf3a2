/* Token files, which both ends read: one token on each line. Blank lines and those that start with # are skipped. */
#ifndef PD_TOKEN_H
#define PD_TOKEN_H

#include "common/error.h"

enum { PD_TOKEN_MIN = 16, PD_TOKEN_MAX = 1024, PD_MAX_TOKENS = 8 };

typedef struct {
    size_t count; /* at least 1 */
    char items[PD_MAX_TOKENS][PD_TOKEN_MAX + 1];
} pd_tokens;

/* No message quotes a token. */
bool pd_tokens_read(const char *path, pd_tokens *tokens, pd_error *err);

#endif
