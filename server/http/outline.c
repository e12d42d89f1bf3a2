#include "http/outline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define OUTLINE_MAX (64 * PD_KIB)
#define DATA_KEY "\"data\""
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { INPUT_DEPTH = 3 }; /* as in {"inputs": [{ */

/* ---- Finding the lists ---- */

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

/* ---- Parsing the rest ---- */

static bool check_size(const pd_outline *outline, size_t size, pd_error *err)
{
    if (outline->list_count > PD_COUNT(outline->lists))
        return pd_fail(err, PD_BAD_INPUT, "the request has more than %d inputs", PD_MAX_PORTS);
    if (outline->is_in_list)
        return pd_fail(err, PD_BAD_INPUT, "invalid JSON: the list at byte %zu never ends",
                       outline->lists[outline->list_count - 1].start);
    for (size_t i = 0; i < outline->list_count; i++)
        size -= outline->lists[i].end - outline->lists[i].start;
    return size <= OUTLINE_MAX ||
           pd_fail(err, PD_BAD_INPUT,
                   "the JSON has over %zu KiB besides its inputs' data; if binary tensors follow it, give its length "
                   "as Inference-Header-Content-Length",
                   OUTLINE_MAX / PD_KIB);
}

static json_object *fail_at(size_t offset, json_tokener *parser, pd_error *err)
{
    const enum json_tokener_error cause = json_tokener_get_error(parser);

    pd_fail(err, PD_BAD_INPUT, "invalid JSON at byte %zu: %s", offset,
            cause == json_tokener_success    ? "expected one object, and nothing after it"
            : cause == json_tokener_continue ? "it ends too soon"
                                             : json_tokener_error_desc(cause));
    return NULL;
}

static bool feed(json_tokener *parser, const char *text, size_t size)
{
    json_object_put(json_tokener_parse_ex(parser, text, (int)size));
    return json_tokener_get_error(parser) == json_tokener_continue;
}

json_object *pd_outline_parse(const pd_outline *outline, const char *text, size_t size, json_tokener *parser,
                              pd_error *err)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    size_t at = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    char stand_in[sizeof "\"18446744073709551615\""];

    if (!check_size(outline, size, err))
        return NULL;
    json_tokener_reset(parser);
    for (size_t i = 0; i < outline->list_count; at = outline->lists[i++].end) {
        if (!feed(parser, text + at, outline->lists[i].start - at))
            return fail_at(at + json_tokener_get_parse_end(parser), parser, err);
        if (!feed(parser, stand_in, (size_t)snprintf(stand_in, sizeof stand_in, "\"%zu\"", i)))
            return fail_at(outline->lists[i].start, parser, err);
    }

    json_object *root = json_tokener_parse_ex(parser, text + at, (int)(size - at));
    at += json_tokener_get_parse_end(parser);
    if (json_object_is_type(root, json_type_object) && at == size)
        return root;
    json_object_put(root);
    return fail_at(at, parser, err);
}

const pd_extent *pd_outline_take_list(const pd_outline *outline, json_object *value, size_t *next)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;

    const size_t index = strtoul(json_object_get_string(value), NULL, 10);
    if (index < *next || index >= outline->list_count)
        return NULL;
    *next = index + 1;
    return &outline->lists[index];
}
