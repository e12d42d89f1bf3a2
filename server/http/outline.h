/* A request's JSON without its tensors' elements.
 *
 * json-c would take 60 times the memory of a list of numbers, and could not pause. So the "data" lists are found as
 * the body arrives, and json-c is given only the text around them. */
#ifndef PD_HTTP_OUTLINE_H
#define PD_HTTP_OUTLINE_H

#include <json.h>

#include "common/error.h"

typedef struct {
    size_t start, end;
} pd_extent;

/* Starts as zeros. */
typedef struct {
    size_t scanned, depth;
    bool is_in_string, is_in_list;
    pd_extent last_string;
    size_t list_count; /* may pass the room in `lists` */
    pd_extent lists[PD_MAX_PORTS];
} pd_outline;

/* Carries on through the `size` bytes that have come so far. A NUL must follow them, at any distance. */
void pd_outline_scan(pd_outline *outline, const char *text, size_t size);

/* Once all is scanned. The caller owns the object, in which a string stands for each list. */
json_object *pd_outline_parse(const pd_outline *outline, const char *text, size_t size, json_tokener *parser,
                              pd_error *err);

/* The list that `value` stands for, or NULL. `next` starts at 0, and keeps a list from being taken twice. */
const pd_extent *pd_outline_take_list(const pd_outline *outline, json_object *value, size_t *next);

#endif
