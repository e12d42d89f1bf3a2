#include "common/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uniconv.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

bool pd_text_is_valid(const void *bytes, size_t size)
{
    return size == 0 || (!memchr(bytes, '\0', size) && !u8_check(bytes, size));
}

/* The bytes of the first character; 0 unless it is printable. */
static size_t read_printable(const char *text, ucs4_t *character)
{
    if (*text >= ' ' && *text <= '~') {
        *character = (ucs4_t)*text;
        return 1;
    }

    const int size = u8_strmbtouc(character, (const uint8_t *)text);
    return size > 0 && !uc_is_cntrl(*character) && !uc_is_property_bidi_control(*character) ? (size_t)size : 0;
}

size_t pd_text_printable_length(const char *text)
{
    size_t length = 0;
    ucs4_t character;

    for (size_t size; (size = read_printable(text + length, &character));)
        length += size;
    return length;
}

void pd_text_make_printable(char *text)
{
    while (*(text += pd_text_printable_length(text)))
        *text = '?';
}

size_t pd_text_print(FILE *stream, const char *text)
{
    size_t columns = 0;

    while (*text) {
        ucs4_t character;
        const size_t size = read_printable(text, &character);

        if (stream && size)
            fwrite(text, 1, size, stream);
        else if (stream)
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        columns += size ? (size_t)uc_width(character, "UTF-8") : strlen("\\xNN");
        text += PD_MAX(size, 1);
    }
    return columns;
}

static bool convert_utf16(pd_bytes *file, pd_error *err)
{
    size_t size = 0;

    if (file->size % 2) /* libunistring would drop the last byte */
        return pd_fail(err, PD_BAD_INPUT, "its UTF-16 text is cut short");

    uint8_t *text = u8_conv_from_encoding("UTF-16", iconveh_error, (char *)file->data, file->size, NULL, NULL, &size);
    if (!text)
        return errno == ENOMEM ? pd_fail_memory(err) : pd_fail(err, PD_BAD_INPUT, "its UTF-16 text is damaged");
    free(file->data);
    *file = (pd_bytes){text, size};
    text = realloc(text, size + 1);
    if (!text)
        return pd_fail_memory(err);
    text[size] = '\0';
    file->data = text;
    return true;
}

bool pd_text_decode(pd_bytes *file, pd_error *err)
{
    if ((pd_begins_with(*file, "\xFF\xFE") || pd_begins_with(*file, "\xFE\xFF")) && !convert_utf16(file, err))
        return false;

    const size_t mark = pd_text_mark_size(file->data, file->size);
    if (mark > 0) {
        file->size -= mark;
        memmove(file->data, file->data + mark, file->size + 1);
    }
    return !memchr(file->data, '\0', file->size) ||
           pd_fail(err, PD_BAD_INPUT, "it is not text, or is UTF-16 without a byte-order mark; save it as UTF-8");
}
