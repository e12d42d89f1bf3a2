/* Einsum, as transposes, sums and matrix products, taking its operands from left to right. */
#include <ctype.h>
#include <string.h>

#include "engine/ops/lowering.h"

/* A label is a letter, in ASCII order, or one of the axes that "..." stands for, counted from the right. */
enum { LETTERS = 52, LABELS = LETTERS + PD_MAX_RANK };

typedef __uint128_t label_set;

typedef struct {
    size_t rank;
    uint8_t at[LABELS];
} labels;

typedef struct {
    pd_value *value;
    labels axes;
} term;

typedef struct {
    pd_node *node;
    const char *text; /* what is left to parse */
    int64_t sizes[LABELS];
    size_t uses[LABELS];
    size_t ellipsis_rank;
} equation;

static label_set bit(size_t label)
{
    return (label_set)1 << label;
}

static label_set set_of(const labels *axes)
{
    label_set set = 0;

    for (size_t i = 0; i < axes->rank; i++)
        set |= bit(axes->at[i]);
    return set;
}

/* Appends those of `from` that are in `set`. */
static void append(labels *to, const labels *from, label_set set)
{
    for (size_t i = 0; i < from->rank; i++)
        if (set & bit(from->at[i]))
            to->at[to->rank++] = from->at[i];
}

static size_t position(const labels *axes, uint8_t label)
{
    return (size_t)((const uint8_t *)memchr(axes->at, label, axes->rank) - axes->at);
}

static bool refuse_equation(equation *e, const char *reason)
{
    return pd_refuse(e->node, "the equation \"%s\" %s", pd_attribute_string(e->node, "equation", ""), reason);
}

/* Reads letters, and says where among them "..." stands, or SIZE_MAX. */
static bool parse_letters(equation *e, labels *axes, size_t *ellipsis)
{
    *ellipsis = SIZE_MAX;
    for (;; e->text++) {
        unsigned char c = (unsigned char)*e->text;

        if (c < 128 && isalpha(c)) {
            if (axes->rank == PD_MAX_RANK)
                return refuse_equation(e, "has a term with too many axes");
            axes->at[axes->rank++] = (uint8_t)(isupper(c) ? c - 'A' : c - 'a' + LETTERS / 2);
        } else if (*ellipsis == SIZE_MAX && strncmp(e->text, "...", 3) == 0) {
            *ellipsis = axes->rank;
            e->text += 2;
        } else if (c != ' ') {
            return true;
        }
    }
}

static void insert_ellipsis(labels *axes, size_t at, size_t rank)
{
    memmove(axes->at + at + rank, axes->at + at, axes->rank - at);
    for (size_t i = 0; i < rank; i++)
        axes->at[at + i] = (uint8_t)(LETTERS + rank - 1 - i);
    axes->rank += rank;
}

static bool parse_input(equation *e, term *t)
{
    const pd_shape *shape = &t->value->shape;
    size_t ellipsis;

    if (!parse_letters(e, &t->axes, &ellipsis))
        return false;
    if (ellipsis != SIZE_MAX && t->axes.rank <= shape->rank) {
        e->ellipsis_rank = PD_MAX(e->ellipsis_rank, shape->rank - t->axes.rank);
        insert_ellipsis(&t->axes, ellipsis, shape->rank - t->axes.rank);
    }
    if (t->axes.rank != shape->rank)
        return refuse_equation(e, "does not suit the ranks of its inputs");
    for (size_t i = 0; i < shape->rank; i++) {
        uint8_t label = t->axes.at[i];

        if (!e->uses[label]++ || e->sizes[label] == 1)
            e->sizes[label] = shape->dims[i];
        if ((shape->dims[i] != 1 && shape->dims[i] != e->sizes[label]) ||
            shape->dims[i] != shape->dims[position(&t->axes, label)])
            return refuse_equation(e, "gives one letter to axes of different sizes");
    }
    return true;
}

/* With no "->", the output has the ellipsis and then the letters that occur once. */
static bool parse_output(equation *e, labels *output)
{
    size_t ellipsis = 0;

    if (strncmp(e->text, "->", 2) == 0) {
        e->text += 2;
        if (!parse_letters(e, output, &ellipsis))
            return false;
    } else {
        for (size_t label = 0; label < LETTERS; label++)
            if (e->uses[label] == 1)
                output->at[output->rank++] = (uint8_t)label;
    }
    if (ellipsis != SIZE_MAX)
        insert_ellipsis(output, ellipsis, e->ellipsis_rank);
    for (size_t i = 0; i < output->rank; i++)
        if (!e->uses[output->at[i]] || position(output, output->at[i]) != i)
            return refuse_equation(e, "has an output letter that is repeated or in no input");
    if (output->rank > PD_MAX_RANK)
        return refuse_equation(e, "has an output with too many axes");
    return !*e->text || refuse_equation(e, "is malformed, or has more terms than there are inputs");
}

/* Orders a term's axes as `order` has them, and gives the result this shape. */
static pd_value *arrange(equation *e, const term *t, const labels *order, const pd_shape *shape)
{
    int64_t perm[PD_MAX_RANK] = {0};

    for (size_t i = 0; i < order->rank; i++)
        perm[i] = (int64_t)position(&t->axes, order->at[i]);
    return pd_reshape(e->node, pd_transpose(e->node, t->value, perm), shape);
}

/* Keeps the axes whose bits are not in `axes`; the others have size 1. */
static void drop_axes(equation *e, term *t, unsigned axes)
{
    pd_shape shape = {0};

    if (!t->value)
        return;
    for (size_t i = 0; i < t->axes.rank; i++)
        if (!(axes >> i & 1)) {
            t->axes.at[shape.rank] = t->axes.at[i];
            shape.dims[shape.rank++] = t->value->shape.dims[i];
        }
    t->axes.rank = shape.rank;
    t->value = pd_reshape(e->node, t->value, &shape);
}

static void take_diagonal(equation *e, term *t, size_t first, size_t second)
{
    pd_value *square = pd_move_axes_last(e->node, t->value, 1U << first | 1U << second);
    uint8_t label = t->axes.at[first];
    int64_t size = t->value->shape.dims[first];
    pd_shape flat = square ? square->shape : PD_SHAPE(0, 0);
    pd_value *diagonal =
        PD_EMIT(e->node, "Mul", pd_count_up(e->node, size, 0), pd_constant_of(e->node, PD_INT64, size + 1));

    flat.dims[--flat.rank - 1] = size * size;
    t->value = pd_gather_axis(e->node, pd_reshape(e->node, square, &flat), flat.rank - 1, diagonal);
    memmove(t->axes.at + second, t->axes.at + second + 1, PD_MAX_RANK);
    memmove(t->axes.at + first, t->axes.at + first + 1, PD_MAX_RANK);
    t->axes.at[--t->axes.rank - 1] = label;
}

/* Leaves each label once, and no axis of size 1, which also does the broadcasting. */
static void simplify(equation *e, term *t)
{
    unsigned trivial = 0;

    for (size_t i = 0; i < t->axes.rank; i++)
        trivial |= (unsigned)(t->value->shape.dims[i] == 1) << i;
    drop_axes(e, t, trivial);
    for (size_t i = 0; t->value && i < t->axes.rank;) {
        size_t first = position(&t->axes, t->axes.at[i]);

        if (first < i)
            take_diagonal(e, t, first, i);
        i = first < i ? 0 : i + 1;
    }
}

static void sum_all_but(equation *e, term *t, label_set needed)
{
    unsigned axes = 0;

    for (size_t i = 0; i < t->axes.rank; i++)
        axes |= (unsigned)!(needed & bit(t->axes.at[i])) << i;
    t->value = pd_reduce(e->node, "ReduceSum", t->value, axes);
    drop_axes(e, t, axes);
}

/* Appends a group of a term's axes to `order`, and returns how many elements they span. */
static int64_t append_group(const equation *e, labels *order, const labels *from, label_set set)
{
    size_t start = order->rank;
    int64_t span = 1;

    append(order, from, set);
    for (size_t i = start; i < order->rank; i++)
        span *= e->sizes[order->at[i]];
    return span;
}

static bool shape_of(equation *e, const labels *axes, pd_shape *shape)
{
    *shape = (pd_shape){0};
    for (size_t i = 0; i < axes->rank; i++)
        if (!pd_append_dims(e->node, shape, &e->sizes[axes->at[i]], 1))
            return false;
    return true;
}

/* [batch, rows, depth] times [batch, depth, columns], where depth is what no later term needs. */
static term multiply(equation *e, term a, term b, label_set needed)
{
    sum_all_but(e, &a, needed | set_of(&b.axes));
    sum_all_but(e, &b, needed | set_of(&a.axes));
    if (!a.value || !b.value)
        return (term){0};

    label_set shared = set_of(&a.axes) & set_of(&b.axes);
    labels left = {0}, right = {0};
    int64_t batch = append_group(e, &left, &a.axes, shared & needed), rows = append_group(e, &left, &a.axes, ~shared);
    term result = {.axes = left};
    int64_t depth = append_group(e, &left, &a.axes, shared & ~needed);

    append(&right, &a.axes, shared & needed);
    append(&right, &a.axes, shared & ~needed);
    append(&result.axes, &b.axes, ~shared);

    int64_t columns = append_group(e, &right, &b.axes, ~shared);
    pd_shape shape, right_shape = batch == 1 ? PD_SHAPE(depth, columns) : PD_SHAPE(batch, depth, columns);
    pd_value *product =
        PD_EMIT(e->node, depth == 1 ? "Mul" : "MatMul", arrange(e, &a, &left, &PD_SHAPE(batch, rows, depth)),
                arrange(e, &b, &right, &right_shape));

    result.value = shape_of(e, &result.axes, &shape) ? pd_reshape(e->node, product, &shape) : NULL;
    return result;
}

static void carry_labels(pd_node *node, size_t input, const labels *axes, const labels *output)
{
    for (size_t i = 0; i < axes->rank; i++) {
        labels same = {0};

        append(&same, axes, bit(axes->at[i]));
        if (same.rank == 1 && set_of(output) & bit(axes->at[i]))
            pd_carry_axis(node, input, i, 0, position(output, axes->at[i]));
    }
}

static pd_value *contract(equation *e, term terms[], size_t count, const labels *output)
{
    label_set *needed = pd_compile_memory(e->node, count, sizeof *needed); /* after each term */
    term result = terms[0];
    labels order = {0};
    pd_shape shape;

    if (!needed)
        return NULL;
    for (size_t i = count; i-- > 0;)
        needed[i] = i + 1 == count ? set_of(output) : needed[i + 1] | set_of(&terms[i + 1].axes);
    for (size_t i = 1; i < count && result.value; i++) /* weights go on the right, where they are packed */
        result =
            result.value->data ? multiply(e, terms[i], result, needed[i]) : multiply(e, result, terms[i], needed[i]);
    if (result.value)
        sum_all_but(e, &result, set_of(output));
    if (!result.value || !shape_of(e, output, &shape))
        return NULL;
    append(&order, output, set_of(&result.axes));
    return arrange(e, &result, &order, &shape);
}

static bool compile_einsum(pd_node *node)
{
    equation e = {node, pd_attribute_string(node, "equation", "")};
    term *terms = pd_compile_memory(node, node->input_count, sizeof *terms);
    labels output = {0};

    for (size_t i = 0; terms && i < node->input_count; i++) {
        terms[i].value = node->inputs[i];
        if (i && *e.text++ != ',')
            return refuse_equation(&e, "is malformed, or has fewer terms than there are inputs");
        if (!pd_require_type(node, i, node->inputs[0]->dtype) || !parse_input(&e, &terms[i]))
            return false;
    }
    if (!terms || !parse_output(&e, &output))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        carry_labels(node, i, &terms[i].axes, &output);
        simplify(&e, &terms[i]);
    }
    return pd_set_output(node, 0, contract(&e, terms, node->input_count, &output));
}

const pd_op pd_einsum_ops[] = {
    {"Einsum", 1, PD_VARIADIC, 1, compile_einsum},
    {0},
};
