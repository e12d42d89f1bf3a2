/* The ai.onnx.ml operators that scikit-learn's preprocessing, linear models and networks export. */
#include <math.h>

#include "engine/ops/lowering.h"

static pd_value *list_of_floats(pd_node *node, const char *name)
{
    pd_floats list = pd_attribute_floats(node, name);

    return pd_constant(node, PD_FLOAT32, &PD_SHAPE((int64_t)list.count), list.at);
}

static pd_value *list_of_ints(pd_node *node, const char *name)
{
    pd_ints list = pd_attribute_ints(node, name);

    return pd_constant_ints(node, list.at, list.count);
}

static bool refuse_strings(pd_node *node, const char *name)
{
    return !pd_attribute_strings(node, name).count ||
           pd_refuse(node, "%s holds text, which a tensor here cannot; number the classes or categories instead", name);
}

/* Applies a list with one number, or one for each feature. */
static pd_value *apply_list(pd_node *node, const char *op, pd_value *x, const char *name)
{
    pd_value *list = list_of_floats(node, name);

    if (!x || !list || !list->count)
        return x;
    return pd_require_broadcast(node, name, list, &x->shape) ? PD_EMIT(node, op, x, list) : NULL;
}

static bool compile_scaler(pd_node *node)
{
    pd_value *centred = apply_list(node, "Sub", pd_cast(node, node->inputs[0], PD_FLOAT32), "offset");

    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0, apply_list(node, "Mul", centred, "scale"));
}

static bool compile_normalizer(pd_node *node)
{
    static const char *const norms[] = {"MAX", "L1", "L2", NULL}, *const reductions[] = {"ReduceMax", "ReduceL1",
                                                                                         "ReduceL2"};
    pd_value *x = pd_cast(node, node->inputs[0], PD_FLOAT32);

    if (!x || !pd_require_rank(node, 0, 1, 2))
        return false;

    unsigned last = 1U << (x->shape.rank - 1);
    pd_value *norm = pd_reduce(node, reductions[pd_attribute_choice(node, "norm", norms)], x, last);

    pd_carry_axes(node, 0, 0, last);
    return pd_set_output(node, 0, pd_divide_unless_zero(node, x, norm));
}

static bool compile_binarizer(pd_node *node)
{
    pd_value *x = node->inputs[0], *threshold = pd_constant_float(node, pd_attribute_float(node, "threshold", 0));
    pd_value *y = pd_cast(node, PD_EMIT(node, "Greater", pd_cast(node, x, PD_FLOAT32), threshold), x->dtype);

    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0, x->dtype == PD_FLOAT32 ? PD_EMIT(node, "Where", PD_EMIT(node, "IsNaN", x), x, y) : y);
}

static bool compile_imputer(pd_node *node)
{
    pd_value *x = node->inputs[0], *is_missing, *values;
    float marker = pd_attribute_float(node, "replaced_value_float", 0);

    if (x->dtype == PD_FLOAT32) {
        values = list_of_floats(node, "imputed_value_floats");
        is_missing =
            isnan(marker) ? PD_EMIT(node, "IsNaN", x) : PD_EMIT(node, "Equal", x, pd_constant_float(node, marker));
    } else {
        values = pd_cast(node, list_of_ints(node, "imputed_value_int64s"), x->dtype);
        is_missing = PD_EMIT(node, "Equal", pd_to_wide(node, x),
                             pd_constant_of(node, PD_INT64, pd_attribute_int(node, "replaced_value_int64", 0)));
    }
    pd_carry_axes(node, 0, 0, 0);
    return values && pd_require_broadcast(node, "list of imputed values", values, &x->shape) &&
           pd_set_output(node, 0, PD_EMIT(node, "Where", is_missing, values, x));
}

/* A list of features gives one row of them, however the indices are shaped. */
static bool compile_extractor(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    int64_t count = (int64_t)indices->count;

    if (!pd_require_rank(node, 0, 1, PD_MAX_RANK))
        return false;

    size_t last = x->shape.rank - 1;
    pd_value *y = pd_gather_axis(node, x, last, pd_reshape(node, indices, &PD_SHAPE(count)));

    pd_carry_axes(node, 0, 0, 1U << last);
    for (size_t axis = 0; axis < indices->shape.rank; axis++)
        if (indices->shape.dims[axis] == count)
            pd_carry_axis(node, 1, axis, 0, PD_MAX(last, 1));
    return pd_set_output(node, 0, last ? y : pd_reshape(node, y, &PD_SHAPE(1, count)));
}

/* Input `input` as floats [rows, features], where a list is one row. */
static pd_value *feature_rows(pd_node *node, size_t input, size_t outputs)
{
    pd_value *x = node->inputs[input];

    if (!pd_require_rank(node, input, 1, 2))
        return NULL;
    for (size_t output = 0; output < outputs && x->shape.rank == 2; output++)
        pd_carry_axis(node, input, 0, output, 0);
    return pd_cast(node, x->shape.rank == 2 ? x : pd_reshape(node, x, &PD_SHAPE(1, x->shape.dims[0])), PD_FLOAT32);
}

static bool compile_vectorizer(pd_node *node)
{
    pd_ints widths = pd_attribute_ints(node, "inputdimensions");
    pd_value **parts = pd_compile_memory(node, node->input_count, sizeof *parts);

    if (widths.count != node->input_count)
        return pd_refuse(node, "inputdimensions has %zu numbers, expected %zu", widths.count, node->input_count);
    for (size_t i = 0; parts && i < widths.count; i++) {
        pd_value *x = feature_rows(node, i, 1);

        if (!x || widths.at[i] < 0)
            return pd_refuse(node, "inputdimensions has %lld, expected at least 0", (long long)widths.at[i]);
        parts[i] =
            PD_EMIT(node, "Pad", x, pd_constant_ints(node, (int64_t[]){0, 0, 0, widths.at[i] - x->shape.dims[1]}, 4));
    }
    return parts &&
           pd_set_output(node, 0, pd_emit(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", 1)), parts, widths.count));
}

static pd_value *linear_scores(pd_node *node, pd_value *x)
{
    pd_value *weights = list_of_floats(node, "coefficients");

    if (!x || !weights)
        return NULL;

    int64_t features = x->shape.dims[1], count = (int64_t)weights->count;

    if (!features || !count || count % features) {
        pd_set_refusal(node, "it has %lld coefficients for %lld features", (long long)count, (long long)features);
        return NULL;
    }
    weights = pd_transpose(node, pd_reshape(node, weights, &PD_SHAPE(count / features, features)), (int64_t[]){1, 0});
    return apply_list(node, "Add", PD_EMIT(node, "MatMul", x, weights), "intercepts");
}

static pd_value *transform_scores(pd_node *node, pd_value *scores)
{
    static const char *const names[] = {"NONE", "SOFTMAX", "LOGISTIC", NULL}, *const ops[] = {NULL, "Softmax",
                                                                                              "Sigmoid"};
    const char *op = ops[pd_attribute_choice(node, "post_transform", names)];

    return op ? PD_EMIT(node, op, scores) : scores;
}

static bool compile_regressor(pd_node *node)
{
    pd_value *scores = linear_scores(node, feature_rows(node, 0, 1));
    int64_t targets = pd_attribute_int(node, "targets", 1);

    if (scores && scores->shape.dims[1] != targets)
        return pd_refuse(node, "it has coefficients for %lld targets, expected %lld", (long long)scores->shape.dims[1],
                         (long long)targets);
    return pd_set_output(node, 0, transform_scores(node, scores));
}

/* With two classes, one score may stand for both. */
static bool compile_classifier(pd_node *node)
{
    pd_value *classes = list_of_ints(node, "classlabels_ints"), *scores = linear_scores(node, feature_rows(node, 0, 2));

    if (!refuse_strings(node, "classlabels_strings") || !classes || !scores)
        return false;
    if (classes->count == 2 && scores->shape.dims[1] == 1)
        scores = PD_EMIT(node, "Mul", scores, pd_constant(node, PD_FLOAT32, &PD_SHAPE(2), (float[]){-1, 1}));
    else if (scores->shape.dims[1] != (int64_t)classes->count)
        return pd_refuse(node, "it has coefficients for %lld classes, and %zu labels", (long long)scores->shape.dims[1],
                         classes->count);

    pd_value *best = PD_EMIT_WITH(node, "ArgMax", PD_ATTRIBUTES(PD_INT("axis", 1), PD_INT("keepdims", 0)), scores);

    return pd_set_output(node, 0, pd_gather_axis(node, classes, 0, best)) &&
           pd_set_output(node, 1, transform_scores(node, scores));
}

typedef struct {
    size_t count, keys;
    bool is_float, must_find;
} search_params;

static size_t find_key(const search_params *p, const void *keys, const void *x, size_t at)
{
    size_t key = 0;

    if (p->is_float) {
        const float *floats = keys, wanted = ((const float *)x)[at];

        while (key < p->keys && floats[key] != wanted && !(isnan(wanted) && isnan(floats[key])))
            key++;
    } else {
        while (key < p->keys && ((const int64_t *)keys)[key] != ((const int64_t *)x)[at])
            key++;
    }
    return key;
}

static bool run_search(const pd_step *step, pd_frame *frame)
{
    const search_params *p = step->params;
    const void *x = pd_in(step, frame, 0, 0), *keys = pd_in(step, frame, 1, 0);
    int64_t *y = pd_out(step, frame, 0, 0);

    for (size_t i = 0; i < p->count * frame->samples; i++) {
        y[i] = (int64_t)find_key(p, keys, x, i);
        if (p->must_find && (size_t)y[i] == p->keys)
            return pd_fail(frame->err, PD_BAD_INPUT, "%lld is not among its %zu categories",
                           (long long)((const int64_t *)x)[i], p->keys);
        pd_worked(frame, p->keys / 4 + 2);
    }
    return true;
}

/* Where each element is in a constant list of its type, float32 or int64; past the end if nowhere. */
static bool compile_search(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    search_params *p = pd_params(node, sizeof *p);

    if (!p || !pd_require_type(node, 0, node->inputs[1]->dtype))
        return false;
    *p = (search_params){x->count, node->inputs[1]->count, x->dtype == PD_FLOAT32,
                         pd_attribute_int(node, "must_find", 0)};
    node->run = run_search;
    node->sample_ns = p->count * (p->keys / 4 + 2);
    return pd_output(node, 0, PD_INT64, &x->shape);
}

static bool compile_one_hot_encoder(pd_node *node)
{
    pd_value *categories = list_of_ints(node, "cats_int64s");

    if (!refuse_strings(node, "cats_strings") || !categories)
        return false;

    pd_value *found =
        PD_EMIT_WITH(node, "FindKey", PD_ATTRIBUTES(PD_INT("must_find", !pd_attribute_int(node, "zeros", 1))),
                     pd_cast(node, node->inputs[0], PD_INT64), categories);

    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0,
                         PD_EMIT(node, "OneHot", found, pd_constant_of(node, PD_INT64, (int64_t)categories->count),
                                 pd_constant(node, PD_FLOAT32, &PD_SHAPE(2), (float[]){0, 1})));
}

/* LabelEncoder spells each of its lists in three ways. */
static pd_value *any_list(pd_node *node, const char *tensor, const char *floats, const char *ints)
{
    pd_value *list = pd_attribute_tensor(node, tensor);

    if (list)
        return pd_reshape(node, list, &PD_SHAPE((int64_t)list->count));
    return pd_has_attribute(node, floats) ? list_of_floats(node, floats) : list_of_ints(node, ints);
}

static bool compile_label_encoder(pd_node *node)
{
    pd_value *keys = any_list(node, "keys_tensor", "keys_floats", "keys_int64s");
    pd_value *values = any_list(node, "values_tensor", "values_floats", "values_int64s");
    pd_value *other = pd_attribute_tensor(node, "default_tensor");

    if (!refuse_strings(node, "keys_strings") || !refuse_strings(node, "values_strings") ||
        !refuse_strings(node, "classes_strings") || !keys || !values)
        return false;
    if (keys->count != values->count)
        return pd_refuse(node, "it has %zu keys and %zu values", keys->count, values->count);
    if (!other && values->dtype == PD_FLOAT32)
        other = pd_constant_float(node, pd_attribute_float(node, "default_float", -0.0f));
    else if (!other)
        other = pd_constant_of(node, values->dtype, pd_attribute_int(node, "default_int64", -1));
    values =
        PD_EMIT_WITH(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", 0)), values, pd_reshape(node, other, &PD_SHAPE(1)));

    pd_value *found = PD_EMIT(node, "FindKey", pd_to_wide(node, node->inputs[0]), pd_to_wide(node, keys));

    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0, pd_gather_axis(node, values, 0, found));
}

static bool compile_zip_map(pd_node *node)
{
    pd_carry_axes(node, 0, 0, 0);
    return pd_set_output(node, 0, node->inputs[0]);
}

#define ML .domain = "ai.onnx.ml"
#define NUMBERS "Numbers only, no text."
#define TRANSFORMS "post_transform is NONE, SOFTMAX or LOGISTIC."

const pd_op pd_classical_ops[] = {
    {"Scaler", 1, 1, 1, compile_scaler, ML},
    {"Normalizer", 1, 1, 1, compile_normalizer, ML},
    {"Binarizer", 1, 1, 1, compile_binarizer, ML},
    {"Imputer", 1, 1, 1, compile_imputer, ML},
    {"ArrayFeatureExtractor", 2, 2, 1, compile_extractor, ML},
    {"FeatureVectorizer", 1, PD_VARIADIC, 1, compile_vectorizer, ML},
    {"LinearRegressor", 1, 1, 1, compile_regressor, ML, .note = TRANSFORMS},
    {"LinearClassifier", 1, 1, 2, compile_classifier, ML, .note = NUMBERS " " TRANSFORMS},
    {"OneHotEncoder", 1, 1, 1, compile_one_hot_encoder, ML, .note = NUMBERS},
    {"LabelEncoder", 1, 1, 1, compile_label_encoder, ML, .note = NUMBERS},
    {"ZipMap", 1, 1, 1, compile_zip_map, ML,
     .note = "Gives a matrix, with a column for each class in order, in place of a list of maps."},
    {"FindKey", 2, 2, 1, compile_search, .flags = PD_OP_INTERNAL},
    {0},
};
