#include "http/outline.h"

#include <string.h>

#include "common/util.h"

#define DATA_KEY "\"data\""

enum { INPUT_DEPTH = 3 }; /* as in {"inputs": [{ */

static bool follows_data_key(const pd_outline *outline, const char *text)
{
    const pd_extent *key = &outline->last_string;

    return key->end - key->start == strlen(DATA_KEY) && memcmp(text + key->start, DATA_KEY, strlen(DATA_KEY)) == 0;
}

static void note_opening(pd_outline *outline, const char *text, size_t at)
{
    if (outline->depth++ != INPUT_DEPTH || text[at] != '[' || !follows_data_key(outline, text))
        return;
    outline->is_in_list = outline->list_count++ < PD_COUNT(outline->lists);
    if (outline->is_in_list)
        outline->lists[outline->list_count - 1].start = at;
}

static void note_closing(pd_outline *outline, size_t at)
{
    if (--outline->depth != INPUT_DEPTH || !outline->is_in_list)
        return;
    outline->lists[outline->list_count - 1].end = at + 1;
    outline->is_in_list = false;
}

static void note_quote(pd_outline *outline, size_t at)
{
    outline->is_in_string = !outline->is_in_string;
    if (outline->is_in_string)
        outline->last_string.start = at;
    else
        outline->last_string.end = at + 1;
}

void pd_outline_scan(pd_outline *outline, const char *text, size_t size)
{
    while (outline->scanned < size) {
        const size_t at =
            outline->scanned + strcspn(text + outline->scanned, outline->is_in_string ? "\"\\" : "\"[]{}");

        outline->scanned = PD_MIN(at + 1, size);
        if (at >= size)
            break;
        if (text[at] == '\\')
            outline->scanned++;
        else if (text[at] == '"')
            note_quote(outline, at);
        else if (text[at] == '[' || text[at] == '{')
            note_opening(outline, text, at);
        else if (text[at])
            note_closing(outline, at);
    }
}
