/* Finds operators among the tables of ops/.
 *
 * Threads: read-only once pd_engine_start has returned. */
#ifndef PD_OP_TABLE_H
#define PD_OP_TABLE_H

#include "engine/op.h"

bool pd_op_table_build(pd_error *err);

/* NULL if there is none. No two domains share a name, so the name is enough. */
const pd_op *pd_op_find(const char *name);

/* Every operator, sorted by name. */
const pd_op *const *pd_op_list(size_t *count);

#endif
