#include "client/ctl/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <wchar.h>

/* These count as printable, but reorder the text around them. */
static bool is_direction_control(wchar_t character)
{
    return (character >= 0x202A && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

size_t pd_text_print(FILE *stream, const char *text)
{
    size_t columns = 0;

    while (*text) {
        wchar_t character;
        const int size = mbtowc(&character, text, MB_CUR_MAX);
        const int width = size > 0 && !is_direction_control(character) ? wcwidth(character) : -1;

        if (stream && width >= 0)
            fwrite(text, 1, (size_t)size, stream);
        else if (stream)
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        columns += width >= 0 ? (size_t)width : sizeof "\\xNN" - 1;
        text += width >= 0 ? size : 1;
    }
    return columns;
}
