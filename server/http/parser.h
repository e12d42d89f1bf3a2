/* Has json-c parse a request's outline. A simulator sends the same one at every step, so recent trees are kept. */
#ifndef PD_HTTP_PARSER_H
#define PD_HTTP_PARSER_H

#include <json.h>

#include "http/body.h"

typedef struct pd_http_parser pd_http_parser;

/* NULL if memory has run out. */
pd_http_parser *pd_http_parser_make(void);

/* Accepts NULL. */
void pd_http_parser_free(pd_http_parser *parser);

/* An object in which [null, N] stands for each list. The caller must not change it, and puts it when done. */
json_object *pd_http_parse(pd_http_parser *parser, const pd_http_body *body, pd_error *err);

/* The list that `value` stands for, or NULL. `next` starts at 0, and keeps a list from being taken twice. */
const pd_extent *pd_http_take_list(const pd_outline *outline, json_object *value, size_t *next);

#endif
