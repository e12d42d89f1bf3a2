/* A command's findings as a JSON object, which --json prints as it is and table.h lays out for people.
 *
 * An object owns what is put in it; json_object_put() frees a whole report.
 * Running out of memory here ends the program. */
#ifndef PD_REPORT_H
#define PD_REPORT_H

#include <json.h>
#include <stdio.h>

#include "common/predictd_types.h"

json_object *pd_report_new(void);

/* These add an empty list or object, and return it. */
json_object *pd_put_list(json_object *object, const char *key);
json_object *pd_put_object(json_object *object, const char *key);
json_object *pd_append_object(json_object *list);

/* NULL gives null. */
void pd_put_text(json_object *object, const char *key, const char *text);

void pd_put_count(json_object *object, const char *key, uint64_t count);
void pd_put_flag(json_object *object, const char *key, bool flag);
void pd_put_null(json_object *object, const char *key);

/* A value that another report holds too. */
void pd_put_shared(json_object *object, const char *key, json_object *value);

/* To three decimals, or null if it is not finite, as a mean of nothing is. */
void pd_put_real(json_object *object, const char *key, double real);

/* A list, with null for a free dimension. */
void pd_put_shape(json_object *object, const char *key, const pd_shape *shape);

/* Nested lists of its elements. */
void pd_put_elements(json_object *object, const char *key, const pd_tensor *tensor);

/* Adds {name, dtype, shape}. An undeclared shape is null. */
void pd_append_port(json_object *list, const pd_port *port);

/* "inputs" and "outputs", each a list of ports. */
void pd_put_signature(json_object *object, const pd_signature *signature);

/* On one line, with no newline. It lives as long as the report. */
const char *pd_report_json(json_object *report);

/* Prints the report as JSON or by way of `for_people`, and frees it. */
void pd_report_finish(json_object *report, bool as_json, void (*for_people)(json_object *report));

#endif
