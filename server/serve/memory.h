/* Memory that never faults: a worker's arenas. And how much the process has. */
#ifndef PD_MEMORY_H
#define PD_MEMORY_H

#include "common/error.h"
#include "common/util.h"

/* Pages come on first use. */
bool pd_memory_map(size_t size, pd_bytes *memory, pd_error *err);

/* Faults every page in, on the calling thread's NUMA node. False if they could not be locked as well. */
bool pd_memory_pin(pd_bytes memory);

/* Accepts {0}. */
void pd_memory_unmap(pd_bytes memory);

/* In bytes; 0 if the system does not say. */
size_t pd_memory_resident(void);

#endif
