#include "import/keras/item.h"

#include <math.h>

pd_item *pd_none(void)
{
    static pd_item none = {.key = ""};

    return &none;
}

pd_item pd_tensor_item(pd_value *tensor)
{
    return tensor ? (pd_item){PD_ITEM_TENSOR, pd_job_of(tensor), "input", .tensor = tensor} : *pd_none();
}

pd_item pd_tensor_list(pd_job *job, pd_values tensors)
{
    pd_item list = {PD_ITEM_LIST, job, "inputs"};

    for (size_t i = 0; i < tensors.count; i++)
        pd_push_item(job, &list, pd_tensor_item(tensors.at[i]));
    return list;
}

pd_item pd_number_item(pd_job *job, pd_item_kind kind, double number)
{
    return (pd_item){kind, job, "", number};
}

void pd_put_item(pd_job *job, pd_item *dict, const char *key, pd_item item)
{
    item.key = key;
    pd_push_item(job, dict, item);
}

void pd_push_item(pd_job *job, pd_item *list, pd_item item)
{
    PD_APPEND(job, list->items, list->count, item);
}

bool pd_is_among(const char *name, const char *names)
{
    for (;;) {
        const size_t length = strcspn(names, "|");

        if (strncmp(names, name, length) == 0 && !name[length])
            return true;
        if (!names[length])
            return false;
        names += length + 1;
    }
}

pd_item *pd_get(const pd_item *dict, const char *keys)
{
    for (size_t i = 0; dict->kind == PD_ITEM_DICT && i < dict->count; i++)
        if (!pd_is_none(&dict->items[i]) && pd_is_among(dict->items[i].key, keys))
            return &dict->items[i];
    return pd_none();
}

pd_item *pd_at(const pd_item *list, size_t index)
{
    return list->kind == PD_ITEM_LIST && index < list->count ? &list->items[index] : pd_none();
}

static noreturn void refuse_type(const pd_item *item, const char *expected)
{
    pd_refuse(item->job, "\"%s\" must be %s%s", item->key, expected, item->tensor ? ", not a tensor" : "");
}

static bool is_number(const pd_item *item)
{
    return item->kind == PD_ITEM_BOOL || item->kind == PD_ITEM_INT || item->kind == PD_ITEM_FLOAT;
}

double pd_as_number(const pd_item *item, double otherwise)
{
    if (pd_is_none(item))
        return otherwise;
    if (!is_number(item))
        refuse_type(item, "a number");
    return item->number;
}

bool pd_as_flag(const pd_item *item, bool otherwise)
{
    return pd_as_number(item, otherwise) != 0;
}

int64_t pd_as_int(const pd_item *item, int64_t otherwise)
{
    if (pd_is_none(item))
        return otherwise;
    if (item->tensor && item->tensor->sizes && item->tensor->shape.rank == 0 && item->tensor->sizes->dims[0] >= 0)
        return item->tensor->sizes->dims[0];
    if (!is_number(item) || item->number != trunc(item->number) || fabs(item->number) > INT32_MAX)
        refuse_type(item, "a whole number of 32 bits");
    return (int64_t)item->number;
}

const char *pd_as_text(const pd_item *item, const char *otherwise)
{
    if (pd_is_none(item))
        return otherwise;
    if (item->kind != PD_ITEM_TEXT)
        refuse_type(item, "a name");
    return item->text;
}

static pd_dtype dtype_named(pd_job *job, const char *name)
{
    const char *bare = pd_starts_with(name, "DT_") ? name + strlen("DT_") : name; /* as TensorFlow's graphs spell it */

    if (pd_is_among(bare, "float|float16|bfloat16|float64|mixed_float16|mixed_bfloat16|FLOAT|HALF|DOUBLE"))
        return PD_FLOAT32;
    if (pd_same(bare, "int"))
        return PD_INT32;
    for (pd_dtype dtype = PD_FLOAT32; dtype <= PD_UINT64; dtype++)
        if (pd_dtype_size(dtype) && strcasecmp(bare, pd_dtype_name(dtype)) == 0)
            return pd_dtype_is_float(dtype) ? PD_FLOAT32 : dtype;
    pd_refuse(job, "the type %s is not supported", name);
}

pd_dtype pd_as_dtype(const pd_item *item, pd_dtype otherwise)
{
    if (item->kind == PD_ITEM_DICT) /* a policy */
        item = pd_get(pd_get(item, "config"), "name");
    return pd_is_none(item) ? otherwise : dtype_named(item->job, pd_as_text(item, ""));
}

/* A lone item counts as a list of one, and None as an empty one. */
static pd_item as_list(const pd_item *item)
{
    return item->kind == PD_ITEM_LIST ? *item : (pd_item){.count = !pd_is_none(item), .items = (pd_item *)item};
}

pd_shape pd_as_ints(const pd_item *item)
{
    const pd_item list = as_list(item);
    pd_shape ints = {0};

    for (size_t i = 0; i < list.count; i++)
        pd_push_dim(item->job, &ints, pd_as_int(&list.items[i], PD_FREE));
    return ints;
}

pd_axes pd_as_axes(const pd_item *item, const pd_value *x, pd_axes otherwise)
{
    const pd_shape listed = pd_as_ints(item);
    pd_axes axes = 0;

    for (size_t i = 0; i < listed.rank; i++)
        axes |= PD_AXIS(pd_axis(x, listed.dims[i]));
    return pd_is_none(item) ? otherwise : axes;
}

pd_shape pd_as_sizes(const pd_item *item, size_t rank, int64_t otherwise)
{
    pd_shape sizes = {rank};

    if (item->kind == PD_ITEM_LIST && item->count != rank)
        refuse_type(item, pd_format(item->job, "%zu numbers", rank));
    for (size_t axis = 0; axis < rank; axis++) {
        sizes.dims[axis] = pd_as_int(item->kind == PD_ITEM_LIST ? pd_at(item, axis) : item, otherwise);
        if (sizes.dims[axis] < 1 && !pd_is_none(item))
            refuse_type(item, "positive");
    }
    return sizes;
}

static pd_shape shape_in_tensor(const pd_item *item)
{
    pd_value *tensor = item->tensor;
    pd_shape shape = {0};

    if (tensor->sizes)
        return *tensor->sizes;
    if (tensor->shape.rank != 1 || tensor->shape.dims[0] < 0)
        refuse_type(item, "a shape of known length");
    for (int64_t axis = 0; axis < tensor->shape.dims[0]; axis++)
        pd_push_dim(item->job, &shape, pd_as_dimension(pd_index(tensor, 0, axis)));
    return shape;
}

pd_shape pd_as_shape(const pd_item *item)
{
    const pd_item list = as_list(item);
    pd_shape shape = {0};

    if (item->tensor && item->tensor->shape.rank > 0)
        return shape_in_tensor(item);
    for (size_t i = 0; i < list.count; i++) {
        const pd_item *dim = &list.items[i];
        pd_push_dim(item->job, &shape,
                    dim->tensor ? pd_as_dimension(dim->tensor) : PD_MAX(pd_as_int(dim, PD_FREE), PD_FREE));
    }
    return shape;
}

typedef struct {
    pd_shape shape;
    double *numbers;
    size_t count;
    pd_item_kind widest;
} array;

static void collect_numbers(pd_job *job, const pd_item *item, size_t axis, array *a)
{
    if (axis == a->shape.rank ? !is_number(item)
                              : item->kind != PD_ITEM_LIST || (int64_t)item->count != a->shape.dims[axis])
        pd_refuse(job, "\"%s\" must be a tensor, a number or a regular array of numbers", item->key);
    if (axis == a->shape.rank) {
        PD_APPEND(job, a->numbers, a->count, item->number);
        a->widest = PD_MAX(a->widest, item->kind);
    }
    for (size_t i = 0; i < item->count; i++)
        collect_numbers(job, &item->items[i], axis + 1, a);
}

static pd_value *stack_items(const pd_item *list, pd_builder *builder)
{
    pd_values rows = {0};

    for (size_t i = 0; i < list->count; i++) {
        if (pd_is_none(&list->items[i]))
            refuse_type(list, "an array without None");
        pd_push_value(list->job, &rows, pd_unsqueeze(pd_as_value(&list->items[i], builder), 0));
    }
    return pd_concat(rows, 0);
}

pd_value *pd_as_value(const pd_item *item, pd_builder *builder)
{
    array a = {0};

    if (item->tensor || pd_is_none(item))
        return item->tensor;
    if (item->kind == PD_ITEM_LIST && pd_tensors_in(item).count > 0)
        return stack_items(item, builder);
    for (const pd_item *level = item; level->kind == PD_ITEM_LIST; level = pd_at(level, 0))
        pd_push_dim(builder->job, &a.shape, (int64_t)level->count);
    collect_numbers(builder->job, item, 0, &a);

    /* An array from NumPy names its type. Python's own numbers adapt to the other operand. */
    const pd_dtype plain = a.widest == PD_ITEM_BOOL ? PD_BOOL : a.widest == PD_ITEM_INT ? PD_INT64 : PD_FLOAT32;
    pd_value *constant =
        pd_numbers(builder, item->text ? dtype_named(builder->job, item->text) : plain, a.shape, a.numbers);
    constant->is_literal = !item->text;
    return constant;
}

static void collect_tensors(const pd_item *item, pd_values *tensors)
{
    if (item->tensor)
        pd_push_value(item->job, tensors, item->tensor);
    for (size_t i = 0; i < item->count; i++)
        collect_tensors(&item->items[i], tensors);
}

pd_values pd_tensors_in(const pd_item *item)
{
    pd_values tensors = {0};

    collect_tensors(item, &tensors);
    return tensors;
}
