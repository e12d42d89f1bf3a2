/* Finds things by name. A map starts as {0} and lasts as long as its job. */
#ifndef PD_IMPORT_MAP_H
#define PD_IMPORT_MAP_H

#include "import/job.h"

typedef struct {
    struct pd_map_entry *entries;
} pd_map;

/* Keeps the key, not a copy of it. Replaces any earlier value. */
void pd_map_put(pd_job *job, pd_map *map, const char *key, const void *value);

/* NULL if there is none. */
void *pd_map_get(const pd_map *map, const char *key);

/* Returns `name`, or NAME_N if the map has handed that out before. */
const char *pd_map_unique(pd_job *job, pd_map *taken, const char *name);

#endif
