/* Lays out a report's objects for people, on standard output. */
#ifndef PD_TABLE_H
#define PD_TABLE_H

#include "client/ctl/report.h"

typedef enum {
    PD_SHOW_TEXT,
    PD_SHOW_FLAG,
    PD_SHOW_SHAPE,
    PD_SHOW_PORTS, /* a list from pd_put_signature() */

    /* These align to the right. */
    PD_SHOW_COUNT,
    PD_SHOW_REAL,
    PD_SHOW_PERCENT,
    PD_SHOW_BYTES,
    PD_SHOW_MICROSECONDS,
} pd_show;

/* A list of columns ends with {0}. */
typedef struct {
    const char *heading, *key;
    pd_show show;
} pd_column;

/* A line of headings, then a line for each object in the list at `key`. */
void pd_print_table(json_object *report, const char *key, const pd_column columns[]);

/* One object: a line for each column that it has. */
void pd_print_fields(json_object *object, const pd_column columns[]);

#endif
