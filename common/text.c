#include "common/text.h"

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

enum { LAST_CHARACTER = 0x10FFFF };

size_t pd_text_printable_length(const char *text)
{
    mbstate_t state = {0};
    size_t length = 0;

    for (;;) {
        wchar_t character;
        size_t size = mbrtowc(&character, text + length, MB_LEN_MAX, &state);
        if (size == 0 || size > MB_LEN_MAX || character > LAST_CHARACTER || iswcntrl((wint_t)character))
            return length;
        length += size;
    }
}

void pd_text_make_printable(char *text)
{
    while (*(text += pd_text_printable_length(text)))
        *text = '?';
}
