/* Finds the "data" lists in a request's JSON, as it arrives.
 *
 * json-c would take 60 times the memory of a list of numbers, and could not pause. So it is given only the
 * outline: the text around them. */
#ifndef PD_HTTP_OUTLINE_H
#define PD_HTTP_OUTLINE_H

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

#endif
