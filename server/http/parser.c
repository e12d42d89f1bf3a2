#include "http/parser.h"

#include <stdlib.h>

#include "common/hash.h"
#include "common/text.h"

#define OUTLINE_MAX (64 * PD_KIB)

enum { SLOTS = 64, KEPT_MAX = 1000 };

typedef struct {
    json_object *tree;
    size_t size;
    char text[KEPT_MAX];
} slot;

struct pd_http_parser {
    json_tokener *tokener;
    slot slots[SLOTS];
};

pd_http_parser *pd_http_parser_make(void)
{
    pd_http_parser *parser = calloc(1, sizeof *parser);

    if (!parser || !(parser->tokener = json_tokener_new())) {
        free(parser);
        return NULL;
    }
    json_tokener_set_flags(parser->tokener, JSON_TOKENER_STRICT);
    return parser;
}

void pd_http_parser_free(pd_http_parser *parser)
{
    if (!parser)
        return;
    for (size_t i = 0; i < SLOTS; i++)
        json_object_put(parser->slots[i].tree);
    json_tokener_free(parser->tokener);
    free(parser);
}

static bool check_outline(const pd_http_body *body, pd_error *err)
{
    const pd_outline *outline = &body->outline;
    size_t size = pd_http_body_json_size(body);

    if (memchr(body->bytes.data, '\0', PD_MIN(size, (size_t)4)))
        return pd_fail(err, PD_BAD_INPUT, "the body starts with binary data or UTF-16, expected JSON in UTF-8");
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

/* Notes where each list's stand-in ends. */
static bool write_outline(const pd_http_body *body, pd_http_buffer *text, size_t ends[], pd_error *err)
{
    const pd_outline *outline = &body->outline;
    const size_t size = pd_http_body_json_size(body);
    size_t at = pd_text_mark_size(body->bytes.data, size);

    pd_put_bytes(text, "   ", at);
    for (size_t i = 0; i < outline->list_count; at = outline->lists[i++].end) {
        pd_put_bytes(text, body->bytes.data + at, outline->lists[i].start - at);
        pd_put_number(text, "[null,", (int64_t)i);
        pd_put(text, "]");
        ends[i] = text->size;
    }
    pd_put_bytes(text, body->bytes.data + at, size - at);
    return !text->has_failed || pd_fail_memory(err);
}

static json_object *parse(json_tokener *tokener, const pd_http_buffer *text, const pd_outline *outline,
                          const size_t ends[], pd_error *err)
{
    json_tokener_reset(tokener);

    json_object *tree = json_tokener_parse_ex(tokener, text->data, (int)text->size);
    const enum json_tokener_error cause = json_tokener_get_error(tokener);
    const size_t stop = json_tokener_get_parse_end(tokener);
    size_t place = stop;

    if (json_object_is_type(tree, json_type_object) && stop == text->size)
        return tree;
    json_object_put(tree);
    for (size_t i = 0; i < outline->list_count && ends[i] <= stop; i++)
        place = outline->lists[i].end + stop - ends[i];
    pd_fail(err, PD_BAD_INPUT, "invalid JSON at byte %zu: %s", place,
            cause == json_tokener_success    ? "expected one object, and nothing after it"
            : cause == json_tokener_continue ? "it ends too soon"
                                             : json_tokener_error_desc(cause));
    return NULL;
}

static json_object *recall_or_parse(pd_http_parser *parser, const pd_http_buffer *text, const pd_outline *outline,
                                    const size_t ends[], pd_error *err)
{
    slot *kept = &parser->slots[pd_hash(text->data, text->size, 0) % SLOTS];

    if (kept->tree && kept->size == text->size && memcmp(kept->text, text->data, text->size) == 0)
        return json_object_get(kept->tree);

    json_object *tree = parse(parser->tokener, text, outline, ends, err);
    if (tree && text->size <= KEPT_MAX) {
        json_object_put(kept->tree);
        kept->tree = json_object_get(tree);
        kept->size = text->size;
        memcpy(kept->text, text->data, text->size);
    }
    return tree;
}

json_object *pd_http_parse(pd_http_parser *parser, const pd_http_body *body, pd_error *err)
{
    pd_http_buffer text = {body->bytes.pool};
    size_t ends[PD_MAX_PORTS];
    json_object *tree = NULL;

    if (check_outline(body, err) && write_outline(body, &text, ends, err))
        tree = recall_or_parse(parser, &text, &body->outline, ends, err);
    pd_http_buffer_clear(&text);
    return tree;
}

const pd_extent *pd_http_take_list(const pd_outline *outline, json_object *value, size_t *next)
{
    if (!json_object_is_type(value, json_type_array) || json_object_array_length(value) != 2 ||
        json_object_array_get_idx(value, 0))
        return NULL;

    const size_t index = json_object_get_uint64(json_object_array_get_idx(value, 1));
    if (index < *next || index >= outline->list_count)
        return NULL;
    *next = index + 1;
    return &outline->lists[index];
}
