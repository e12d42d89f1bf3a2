#include "proto/token.h"

#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"

#define FILE_MAX (64 * PD_KIB)

/* What an Authorization header can carry. */
static size_t token_length(const char *text)
{
    size_t length = 0;

    while (text[length] > ' ' && text[length] <= '~')
        length++;
    return length;
}

static bool add_line(pd_tokens *tokens, const char *line, pd_error *err)
{
    line += strspn(line, " \t\r");

    size_t length = token_length(line);
    if (!*line || *line == '#')
        return true;
    if (line[length + strspn(line + length, " \t\r")])
        return pd_fail(err, PD_BAD_SETTING, "a token is printable ASCII without spaces, alone on its line");
    if (length < PD_TOKEN_MIN || length > PD_TOKEN_MAX)
        return pd_fail(err, PD_BAD_SETTING, "a token has %d to %d characters; `openssl rand -hex 32` makes one",
                       PD_TOKEN_MIN, PD_TOKEN_MAX);
    if (tokens->count == PD_MAX_TOKENS)
        return pd_fail(err, PD_BAD_SETTING, "there may be at most %d tokens", PD_MAX_TOKENS);
    *(char *)mempcpy(tokens->items[tokens->count++], line, length) = '\0';
    return true;
}

static bool parse(pd_bytes contents, pd_tokens *tokens, pd_error *err)
{
    char *rest = (char *)contents.data;

    if (strlen(rest) < contents.size)
        return pd_fail(err, PD_BAD_SETTING, "it is UTF-16 or binary; save it as plain text");
    rest += pd_text_mark_size(rest, contents.size);
    tokens->count = 0;
    for (unsigned number = 1; rest; number++) {
        if (!add_line(tokens, strsep(&rest, "\n"), err)) {
            pd_error_prefix(err, "line %u", number);
            return false;
        }
    }
    return tokens->count > 0 || pd_fail(err, PD_BAD_SETTING, "there is no token in it");
}

bool pd_tokens_read(const char *path, pd_tokens *tokens, pd_error *err)
{
    pd_bytes contents;

    if (!pd_file_read(path, FILE_MAX, &contents, err))
        return false;

    bool ok = parse(contents, tokens, err);
    if (!ok)
        pd_error_prefix(err, "token file %s", path);
    explicit_bzero(contents.data, contents.size);
    free(contents.data);
    return ok;
}
