/* Memory that is about to be written whole, such as a model's weights. Taking
 * its pages one fault at a time would cost several times as much as the writing. */
#ifndef PD_BULK_H
#define PD_BULK_H

#include <stddef.h>

/* As malloc(), but with its pages already there. */
void *pd_bulk_alloc(size_t size);

#endif
