/* Conversions between element types. */
#include "common/convert.h"
#include "engine/ops/elements.h"
#include "engine/rows.h"

enum { VECTOR_PS = 200, SCALAR_PS = 1500 };

typedef struct {
    pd_walk walk;
    pd_dtype from, to;
} cast_params;

static void widen_floats(int64_t *wide, const float *x, pd_dtype to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        wide[i] = to == PD_BOOL ? x[i] != 0 : pd_truncate(x[i], to);
}

static void narrow_to_floats(float *y, const int64_t *wide, pd_dtype from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = from == PD_UINT64 ? (float)(uint64_t)wide[i] : (float)wide[i];
}

static bool cast_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const cast_params *params = (const cast_params *)walk;
    int64_t wide[PD_BLOCK];

    for (size_t done = 0; done < line->count; done += PD_BLOCK) {
        size_t count = PD_MIN(line->count - done, PD_BLOCK);
        const uint8_t *x = line->in[0] + (ptrdiff_t)done * line->axis->in[0];
        uint8_t *y = line->out + (ptrdiff_t)done * line->axis->out;

        if (params->from == PD_FLOAT32)
            widen_floats(wide, (const float *)x, params->to, count);
        else
            pd_load_ints(wide, x, line->axis->in[0], params->from, count);
        if (params->to == PD_FLOAT32)
            narrow_to_floats((float *)y, wide, params->from, count);
        else
            pd_store_ints(y, params->to, wide, count);
    }
    return true;
}

/* Images and masks. */
static bool bytes_to_floats_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    float *restrict y = (float *)line->out;
    const uint8_t *restrict x = line->in[0];

    for (size_t i = 0, count = line->count; i < count; i++)
        y[i] = x[i];
    return true;
}

static bool round_to_half_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    for (size_t i = 0; i < line->count; i++)
        ((float *)line->out)[i] = pd_half_to_float(pd_float_to_half(((const float *)line->in[0])[i]));
    return true;
}

static bool define_cast(pd_node *node, pd_dtype to, pd_line_function *convert)
{
    cast_params *params = pd_params(node, sizeof *params);

    if (!params || !pd_elementwise_output(node, 1, to))
        return false;
    *params = (cast_params){.from = node->inputs[0]->dtype, .to = to};
    return pd_walk_broadcast(node, &params->walk, 1, convert, convert == bytes_to_floats_line ? VECTOR_PS : SCALAR_PS);
}

static bool compile_cast(pd_node *node)
{
    int64_t declared = pd_attribute_int(node, "to", 0);
    pd_value *x = node->inputs[0];
    pd_dtype to;

    if (!pd_compute_type(node, declared, &to))
        return false;
    if (declared == PD_FLOAT16 && x->dtype == PD_FLOAT32)
        return define_cast(node, to, round_to_half_line);
    if (declared == PD_FLOAT16)
        return pd_elementwise_result(node, pd_cast(node, pd_cast(node, x, PD_FLOAT32), PD_FLOAT16));
    if (to == x->dtype)
        return pd_elementwise_result(node, x);

    bool is_from_bytes = to == PD_FLOAT32 && (x->dtype == PD_UINT8 || x->dtype == PD_BOOL);
    return define_cast(node, to, is_from_bytes ? bytes_to_floats_line : cast_line);
}

static bool compile_cast_like(pd_node *node)
{
    pd_rows rows = pd_input_rows(node, 0); /* of input 1, only the type counts */

    pd_proof_settle(node, 0, rows.powers ? pd_rows_mixed(node) : rows);
    return pd_set_output(node, 0, pd_cast(node, node->inputs[0], node->inputs[1]->dtype));
}

static bool compile_bit_cast(pd_node *node)
{
    int64_t declared = pd_attribute_int(node, "to", 0);
    pd_dtype from = node->inputs[0]->dtype, to;

    if (!pd_compute_type(node, declared, &to))
        return false;
    if (to != declared || to == PD_BOOL || pd_dtype_size(to) != pd_dtype_size(from))
        return pd_refuse(node, "%s cannot be read as %s", pd_dtype_name(from), pd_dtype_name((pd_dtype)declared));
    node->is_view = true;
    return pd_elementwise_output(node, 1, to);
}

static bool to_declared_line(const pd_walk *walk, const pd_line *line, pd_error *err)
{
    const float *x = (const float *)line->in[0];

    for (size_t i = 0; i < line->count; i++) {
        if (((const cast_params *)walk)->to == PD_FLOAT16)
            ((uint16_t *)line->out)[i] = pd_float_to_half(x[i]);
        else
            ((double *)line->out)[i] = x[i];
    }
    return true;
}

/* The only source of float16 and float64 values, which go straight to the client. */
static bool compile_to_declared(pd_node *node)
{
    return define_cast(node, (pd_dtype)pd_attribute_int(node, "to", 0), to_declared_line);
}

const pd_op pd_cast_ops[] = {
    {"Cast", 1, 1, 1, compile_cast, .flags = PD_OP_ELEMENTWISE, .note = "A float64 is held as a float32."},
    {"BitCast", 1, 1, 1, compile_bit_cast, .note = "Not to or from float16 or float64, nor to bool."},
    {"CastLike", 2, 2, 1, compile_cast_like},
    {"ToDeclaredFloat", 1, 1, 1, compile_to_declared, .flags = PD_OP_INTERNAL | PD_OP_FLOAT_ONLY},
    {0},
};
