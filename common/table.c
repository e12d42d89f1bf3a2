#include "common/table.h"

#include <sys/random.h>

uint64_t pd_table_seed;

/* Early in a boot there may be none to be had. Tables work with any seed. */
__attribute__((constructor)) static void draw_seed(void)
{
    if (getrandom(&pd_table_seed, sizeof pd_table_seed, GRND_NONBLOCK) < 0)
        pd_table_seed = (uintptr_t)&pd_table_seed;
}
