#include "import/map.h"

#define uthash_malloc(size) pd_alloc(job, 1, size)
#define uthash_free(memory, size)
#include "common/table.h"

typedef struct pd_map_entry {
    const void *value;
    UT_hash_handle hh;
} entry;

static entry *find(const pd_map *map, const char *key)
{
    entry *found;

    HASH_FIND_STR(map->entries, key, found);
    return found;
}

void pd_map_put(pd_job *job, pd_map *map, const char *key, const void *value)
{
    entry *place = find(map, key);

    if (!place) {
        place = PD_NEW(job, entry, 0);
        HASH_ADD_KEYPTR(hh, map->entries, key, strlen(key), place);
    }
    place->value = value;
}

void *pd_map_get(const pd_map *map, const char *key)
{
    const entry *found = find(map, key);

    return found ? (void *)found->value : NULL;
}

const char *pd_map_unique(pd_job *job, pd_map *taken, const char *name)
{
    size_t *repeats = pd_map_get(taken, name);
    const char *unique = name;

    while (repeats && pd_map_get(taken, unique))
        unique = pd_format(job, "%s_%zu", name, ++*repeats);
    pd_map_put(job, taken, unique, PD_NEW(job, size_t, 0));
    return unique;
}
