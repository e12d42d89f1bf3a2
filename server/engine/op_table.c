#include "engine/op_table.h"

#include <stdlib.h>
#include <string.h>

#include "op_families.h"

#define DECLARE(table) extern const pd_op table[];
#define LIST(table) table,

PD_OP_FAMILIES(DECLARE)

static const pd_op *const families[] = {PD_OP_FAMILIES(LIST)};
static const pd_op *sorted[512];
static size_t sorted_count;

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const pd_op *const *)a)->name, (*(const pd_op *const *)b)->name);
}

bool pd_op_table_build(pd_error *err)
{
    sorted_count = 0;
    for (size_t i = 0; i < PD_COUNT(families); i++) {
        for (const pd_op *op = families[i]; op->name; op++) {
            if (sorted_count == PD_COUNT(sorted))
                return pd_fail(err, PD_SYSTEM, "the operator table is full");
            sorted[sorted_count++] = op;
        }
    }
    qsort(sorted, sorted_count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < sorted_count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return pd_fail(err, PD_SYSTEM, "the operator %s is defined twice", sorted[i]->name);
    return true;
}

const pd_op *pd_op_find(const char *name)
{
    const pd_op *key = &(pd_op){.name = name};
    const pd_op **found = bsearch(&key, sorted, sorted_count, sizeof *sorted, compare_names);

    return found ? *found : NULL;
}

const pd_op *const *pd_op_list(size_t *count)
{
    *count = sorted_count;
    return sorted;
}
