/* Writes Prometheus's text format.
 *
 * Threads: a page belongs to one. */
#ifndef PD_EXPOSITION_H
#define PD_EXPOSITION_H

#include "common/number.h"
#include "http/buffer.h"
#include "serve/stats.h"

typedef struct {
    pd_http_buffer *text;
    const char *family; /* the one that samples now belong to */
} pd_exposition;

/* A list of labels ends with {0}. A value may be any UTF-8. */
typedef struct {
    const char *name, *value;
} pd_label;

#define PD_LABELS(...) ((const pd_label[]){__VA_ARGS__, {0}})
#define PD_NO_LABELS ((const pd_label[]){{0}})

typedef struct {
    char text[PD_NUMBER_TEXT_MAX + 1];
} pd_numeral;

/* Which of a spread's bounds a histogram shows. Spelling them anew for each model would take most of a scrape. */
typedef struct {
    bool is_time;
    size_t count;
    struct pd_rung {
        size_t bucket;
        pd_numeral bound;
    } rungs[PD_SPREAD_BUCKETS];
} pd_ladder;

/* The powers of two from `first` to `last` units. */
pd_ladder pd_ladder_between(uint64_t first, uint64_t last, bool is_time);

/* Begins a family. `type` is counter, gauge or histogram. */
void pd_expose_family(pd_exposition *page, const char *name, const char *type, const char *help);

void pd_expose_count(pd_exposition *page, const pd_label labels[], uint64_t count);

void pd_expose_seconds(pd_exposition *page, const pd_label labels[], uint64_t ns);

void pd_expose_spread(pd_exposition *page, pd_label label, const pd_spread *spread, const pd_ladder *ladder);

#endif
