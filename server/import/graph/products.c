/* Matrix products, emitted as Gemm or MatMul wherever those will do. */
#include <ctype.h>
#include <limits.h>

#include "import/graph/ops.h"

#define ELLIPSIS "..."

pd_value *pd_matmul(pd_value *a, pd_value *b)
{
    pd_job *job = pd_job_of(a);

    if (b->shape.rank == 1)
        return pd_squeeze(pd_matmul(a, pd_unsqueeze(b, 1)), -1);
    if (a->shape.rank == 1)
        return pd_squeeze(pd_matmul(pd_unsqueeze(a, 0), b), -2);
    pd_expect_dim(job, pd_dim(a, -1), pd_dim(b, -2));

    const pd_shape outer =
        pd_broadcast_shapes(job, pd_subshape(a->shape, 0, pd_axis(a, -2)), pd_subshape(b->shape, 0, pd_axis(b, -2)));
    const pd_dtype dtype = pd_common_type(PD_VALUES(a, b));
    return pd_emit("MatMul", dtype, pd_join_shapes(job, outer, PD_DIMS(pd_dim(a, -2), pd_dim(b, -1))),
                   PD_VALUES(pd_cast(a, dtype), pd_cast(b, dtype)));
}

pd_value *pd_project(pd_value *x, pd_value *kernel, pd_value *bias, size_t count)
{
    pd_job *job = pd_job_of(x);
    const size_t kept = pd_axis(x, -(int64_t)count), rank = kernel->shape.rank;
    const pd_shape shape = pd_join_shapes(job, pd_subshape(x->shape, 0, kept), pd_subshape(kernel->shape, count, rank));
    pd_value *rows = pd_merge_axes(pd_float(x), kept, x->shape.rank);
    pd_value *matrix = pd_merge_axes(pd_merge_axes(pd_float(kernel), count, rank), 0, count);

    if (bias)
        bias = pd_reshape(bias, PD_DIMS(pd_dim(matrix, 1)));
    if (rows->shape.rank != 2)
        return pd_reshape(pd_add(pd_matmul(rows, matrix), bias), shape);
    pd_expect_dim(job, pd_dim(rows, 1), pd_dim(matrix, 0));
    return pd_reshape(
        pd_emit("Gemm", PD_FLOAT32, PD_DIMS(pd_dim(rows, 0), pd_dim(matrix, 1)), PD_VALUES(rows, matrix, bias)), shape);
}

typedef struct {
    pd_job *job;
    const char *text;
    char spare[PD_MAX_RANK + 1]; /* letters that it does not use, to spell out an ellipsis */
    size_t elided;               /* the most axes that an ellipsis stands for */
    int64_t sizes[UCHAR_MAX + 1];
    bool is_known[UCHAR_MAX + 1];
} equation_reader;

static noreturn void refuse_equation(const equation_reader *r)
{
    pd_refuse(r->job, "the equation \"%s\" does not fit its operands, or lacks \"->\"", r->text);
}

static void choose_spare_letters(equation_reader *r)
{
    size_t count = 0;

    for (const char *letter = "zyxwvutsrqponmlkjihgfedcbaZYXWVUTSRQPONMLKJIHGFEDCBA"; *letter && count < PD_MAX_RANK;
         letter++)
        if (!strchr(r->text, *letter))
            r->spare[count++] = *letter;
    if (count < PD_MAX_RANK)
        refuse_equation(r);
}

static const char *spell_out(const equation_reader *r, const char *term, size_t elided)
{
    const char *dots = strstr(term, ELLIPSIS);

    return dots ? pd_format(r->job, "%.*s%s%s", (int)(dots - term), term, r->spare + PD_MAX_RANK - elided,
                            dots + strlen(ELLIPSIS))
                : term;
}

static const char *read_operand(equation_reader *r, const char *term, pd_shape shape)
{
    if (!term)
        refuse_equation(r);
    if (strstr(term, ELLIPSIS) && strlen(term) - strlen(ELLIPSIS) <= shape.rank) {
        const size_t elided = shape.rank - (strlen(term) - strlen(ELLIPSIS));

        term = spell_out(r, term, elided);
        r->elided = PD_MAX(r->elided, elided);
    }
    if (strlen(term) != shape.rank)
        refuse_equation(r);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        const unsigned char letter = (unsigned char)term[axis];
        const pd_shape so_far = PD_DIMS(r->is_known[letter] ? r->sizes[letter] : 1);

        if (!isalpha(letter))
            refuse_equation(r);
        r->sizes[letter] = pd_broadcast_shapes(r->job, so_far, PD_DIMS(shape.dims[axis])).dims[0];
        r->is_known[letter] = true;
    }
    return term;
}

static pd_shape result_shape(const equation_reader *r, const char *result)
{
    pd_shape shape = {0};

    for (; *result; result++) {
        if (!r->is_known[(unsigned char)*result] || strchr(result + 1, *result))
            refuse_equation(r);
        pd_push_dim(r->job, &shape, r->sizes[(unsigned char)*result]);
    }
    return shape;
}

/* For "KEPT SUMMED, SUMMED NEW -> KEPT NEW", the number of summed axes; else 0. */
static size_t count_projected(const char *x, const char *kernel, const char *result)
{
    const size_t kept = strspn(x, result), summed = strlen(x + kept);

    for (const char *letter = x + kept; *letter; letter++)
        if (strchr(letter + 1, *letter) || strchr(result, *letter))
            return 0;
    return strncmp(x, result, kept) == 0 && pd_starts_with(kernel, x + kept) && pd_same(kernel + summed, result + kept)
               ? summed
               : 0;
}

static char *without_spaces(pd_job *job, const char *text)
{
    char *packed = pd_alloc(job, strlen(text) + 1, 1);

    for (char *end = packed; *text; text++)
        if (*text != ' ')
            *end++ = *text;
    return packed;
}

static pd_value *project_with_bias(pd_value *x, pd_value *kernel, pd_value *bias, size_t summed)
{
    const pd_shape added = pd_subshape(kernel->shape, summed, kernel->shape.rank);

    if (bias && bias->shape.rank <= added.rank)
        return pd_project(x, kernel, pd_expand(bias, added), summed);
    return pd_add(pd_project(x, kernel, NULL, summed), bias);
}

pd_value *pd_einsum(const char *equation, pd_values operands, pd_value *bias)
{
    equation_reader r = {pd_job_of(operands.at[0]), equation};
    char *rest = without_spaces(r.job, equation), *arrow = strstr(rest, "->");
    const char **terms = pd_alloc(r.job, operands.count, sizeof *terms), *spelled = "";
    const pd_dtype dtype = pd_common_type(operands);
    pd_values typed = {0};

    if (!arrow || operands.count > PD_MAX_PORTS)
        refuse_equation(&r);
    *arrow = '\0';
    choose_spare_letters(&r);
    for (size_t i = 0; i < operands.count; i++) {
        terms[i] = read_operand(&r, strsep(&rest, ","), operands.at[i]->shape);
        spelled = pd_format(r.job, "%s%s%s", spelled, i ? "," : "", terms[i]);
        pd_push_value(r.job, &typed, pd_cast(operands.at[i], dtype));
    }
    if (rest)
        refuse_equation(&r);

    const char *result = spell_out(&r, arrow + 2, r.elided);
    const pd_shape shape = result_shape(&r, result);
    const size_t summed = operands.count == 2 && dtype == PD_FLOAT32 ? count_projected(terms[0], terms[1], result) : 0;
    if (summed)
        return project_with_bias(operands.at[0], operands.at[1], bias, summed);
    return pd_add(
        pd_set_text(pd_emit("Einsum", dtype, shape, typed), "equation", pd_format(r.job, "%s->%s", spelled, result)),
        bias);
}
