/* The Python values in a model's configuration and in the arguments of its layers.
 *
 * They are read from JSON, with Keras's spellings of tuples, arrays and slices
 * undone. What is absent is None, so look-ups can be chained. */
#ifndef PD_IMPORT_ITEM_H
#define PD_IMPORT_ITEM_H

#include "import/graph/ops.h"

typedef enum {
    PD_ITEM_NONE,
    PD_ITEM_BOOL,
    PD_ITEM_INT,
    PD_ITEM_FLOAT,
    PD_ITEM_TEXT,
    PD_ITEM_LIST,
    PD_ITEM_DICT, /* sorted by key, which is the order in which Keras flattens one */
    PD_ITEM_ELLIPSIS,
    PD_ITEM_TENSOR,
} pd_item_kind;

typedef struct pd_item {
    pd_item_kind kind;
    pd_job *job;
    const char *key; /* in the dictionary that holds it, or holds its list */
    double number;
    const char *text;
    pd_value *tensor;
    size_t count;
    struct pd_item *items;
    bool is_read; /* of an argument: something has taken notice of it */
} pd_item;

pd_item *pd_parse_json(pd_job *job, pd_bytes saved);

pd_item *pd_none(void);
pd_item pd_tensor_item(pd_value *tensor);
pd_item pd_tensor_list(pd_job *job, pd_values tensors);
pd_item pd_number_item(pd_job *job, pd_item_kind kind, double number);
void pd_push_item(pd_job *job, pd_item *list, pd_item item);
void pd_put_item(pd_job *job, pd_item *dict, const char *key, pd_item item);

/* Whether `name` is one of `names`, which are joined by "|". */
bool pd_is_among(const char *name, const char *names);

/* `keys` may be several, joined by "|", for what versions of Keras call differently. */
pd_item *pd_get(const pd_item *dict, const char *keys);
pd_item *pd_at(const pd_item *list, size_t index);

static inline bool pd_is_none(const pd_item *item)
{
    return item->kind == PD_ITEM_NONE;
}

/* These return `otherwise` for None and refuse a wrong type. Integers fit 32 bits. */
bool pd_as_flag(const pd_item *item, bool otherwise);
int64_t pd_as_int(const pd_item *item, int64_t otherwise);
double pd_as_number(const pd_item *item, double otherwise);
const char *pd_as_text(const pd_item *item, const char *otherwise);
pd_dtype pd_as_dtype(const pd_item *item, pd_dtype otherwise); /* float32 for any float */
pd_axes pd_as_axes(const pd_item *item, const pd_value *x, pd_axes otherwise);

/* A list of integers, or one alone. None in the list is PD_FREE. */
pd_shape pd_as_ints(const pd_item *item);

/* One positive integer for each of `rank` axes. The item may give one for all. */
pd_shape pd_as_sizes(const pd_item *item, size_t rank, int64_t otherwise);

/* The same, but tensors may give dimensions, or all of them. */
pd_shape pd_as_shape(const pd_item *item);

/* A tensor, or a constant made of a number or nested lists. NULL for None. */
pd_value *pd_as_value(const pd_item *item, pd_builder *builder);

/* The tensors in it, at any depth. */
pd_values pd_tensors_in(const pd_item *item);

#endif
