/* uthash, for keys that a stranger chooses. With its own hash, they could all be made to collide. */
#ifndef PD_TABLE_H
#define PD_TABLE_H

#include "common/hash.h"

/* Random, and fixed before main() begins. */
extern uint64_t pd_table_seed;

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)pd_hash(key, size, pd_table_seed))
#include <uthash.h>

#endif
