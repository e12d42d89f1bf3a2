#include "engine/ops/recurrence.h"

#include <string.h>

#include "engine/ops/packing.h"

/* Sequences that advance together, and so share each pass over the weights. */
enum { TEAM_SIZE = 8 * PD_TILE_ROWS };

typedef struct {
    const pd_kernels *kernels;
    pd_cell cell;
    bool is_reverse;
    size_t batch, steps, width; /* `width` counts all gates */

    /* A GRU that resets first needs a second product, for its candidate. */
    pd_product products[2];
    size_t product_count;
    size_t packed_offsets[2]; /* in the scratch, for weights that come with the request */
} recurrence;

typedef struct {
    pd_cell_state state;
    const float *drive; /* of its sample */
    size_t first_step;  /* in `drive` */
    float *sequence;
    size_t length;
} member;

typedef struct {
    size_t size;
    const pd_product *products;
    float *sums, *reset_hidden; /* scratch, a row for each member */
    member members[TEAM_SIZE];
} team;

static void start_state(float *state, const float *initial, size_t row, size_t units)
{
    if (initial)
        memcpy(state, initial + row * units, units * sizeof *state);
    else
        memset(state, 0, units * sizeof *state);
}

/* Sequences are numbered through all samples. One of length 0 ends with states of 0, as in ONNX Runtime. */
static bool add_member(const pd_step *step, pd_frame *frame, team *group, size_t sequence)
{
    const recurrence *params = step->params;
    const size_t sample = sequence / params->batch, row = sequence % params->batch, units = params->cell.units;
    const int32_t *lengths = pd_in(step, frame, PD_RECURRENCE_LENGTHS, sample);
    const size_t length = lengths ? (size_t)lengths[row] : params->steps;
    float *hidden = (float *)pd_out(step, frame, PD_RECURRENCE_LAST_HIDDEN, 0) + sequence * units;
    float *memory = (float *)pd_out(step, frame, PD_RECURRENCE_LAST_MEMORY, 0) + sequence * units;
    float *outputs = (float *)pd_out(step, frame, PD_RECURRENCE_SEQUENCE, 0) + sequence * params->steps * units;

    if (length > params->steps)
        return pd_fail(frame->err, PD_BAD_INPUT, "a sequence length is %lld, expected 0 to %zu", (long long)length,
                       params->steps);
    start_state(hidden, length ? pd_in(step, frame, PD_RECURRENCE_HIDDEN, sample) : NULL, row, units);
    start_state(memory, length ? pd_in(step, frame, PD_RECURRENCE_MEMORY, sample) : NULL, row, units);
    if (length < params->steps)
        memset(outputs + length * units, 0, (params->steps - length) * units * sizeof *outputs);
    group->members[group->size++] = (member){
        .state = {.hidden = hidden, .memory = memory, .peepholes = pd_in(step, frame, PD_RECURRENCE_PEEPHOLES, sample)},
        .drive = pd_in(step, frame, PD_RECURRENCE_DRIVE, sample),
        .first_step = row * params->steps,
        .sequence = outputs,
        .length = length,
    };
    return true;
}

static void multiply(const recurrence *params, const team *group, size_t product, const float *x, pd_frame *frame)
{
    const pd_operands operands = {.x = x,
                                  .y = group->sums + product * group->products[0].matrix.columns,
                                  .rows = group->size,
                                  .pacer = pd_pacer_of(frame)};

    pd_multiply(params->kernels, &group->products[product], &operands);
}

/* Runs a cell's kernel for each member that has not ended. */
static void apply(const recurrence *params, const team *group, size_t turn, pd_cell_kernel *kernel, bool is_final)
{
    const size_t units = params->cell.units;

    for (size_t i = 0; i < group->size; i++) {
        const member *one = &group->members[i];

        if (turn >= one->length)
            continue;

        const size_t time = params->is_reverse ? one->length - 1 - turn : turn;

        kernel(&params->cell, &one->state, one->drive + (one->first_step + time) * params->width,
               group->sums + i * params->width,
               is_final ? one->sequence + time * units : group->reset_hidden + i * units);
    }
}

static void run_team(const recurrence *params, const team *group, pd_frame *frame)
{
    for (size_t turn = 0; turn < params->steps; turn++) {
        multiply(params, group, 0, group->members[0].state.hidden, frame);
        if (params->cell.resets_first) {
            apply(params, group, turn, params->kernels->reset_hidden, false);
            multiply(params, group, 1, group->reset_hidden, frame);
        }
        apply(params, group, turn, params->kernels->advance_cell, true);
        pd_worked(frame, 40 + group->size * params->width);
    }
}

static void pack_weights(const pd_step *step, pd_frame *frame, size_t sample, pd_product products[2])
{
    const recurrence *params = step->params;
    const float *weights = pd_in(step, frame, PD_RECURRENCE_WEIGHTS, sample);
    const float *bias = pd_in(step, frame, PD_RECURRENCE_BIAS, sample);

    for (size_t i = 0; i < params->product_count; i++) {
        const size_t first = i * params->products[0].matrix.columns, units = params->cell.units;
        const pd_matrix_source source = {weights + first * units, 1, units, bias ? bias + first : NULL};

        pd_pack_now(params->kernels, &products[i].matrix, (uint8_t *)frame->scratch + params->packed_offsets[i],
                    &source, frame);
    }
}

static bool run_sequences(const pd_step *step, pd_frame *frame, const pd_product *products, size_t first, size_t end)
{
    const recurrence *params = step->params;
    team group;

    group.products = products;
    group.sums = frame->scratch;
    while (first < end) {
        const size_t size = pd_even_piece(end - first, TEAM_SIZE);

        group.size = 0;
        do {
            if (!add_member(step, frame, &group, first++))
                return false;
        } while (group.size < size);
        group.reset_hidden = group.sums + group.size * params->width;
        if (params->cell.resets_first)
            memset(group.reset_hidden, 0, group.size * params->cell.units * sizeof(float));
        run_team(params, &group, frame);
    }
    return true;
}

static bool run_recurrence(const pd_step *step, pd_frame *frame)
{
    const recurrence *params = step->params;

    if (params->products[0].matrix.weights)
        return run_sequences(step, frame, params->products, 0, frame->samples * params->batch);
    for (size_t sample = 0; sample < frame->samples; sample++) {
        pd_product products[] = {params->products[0], params->products[1]};

        pack_weights(step, frame, sample, products);
        if (!run_sequences(step, frame, products, sample * params->batch, (sample + 1) * params->batch))
            return false;
    }
    return true;
}

/* The attributes of a Recurrence are these two lists. */
enum { KIND, IS_REVERSE, RESETS_FIRST, COUPLES_GATES, ACTIVATIONS, CHOICE_COUNT = ACTIVATIONS + PD_CELL_ACTIVATIONS };
enum { CLIP, PARAMETERS, NUMBER_COUNT = PARAMETERS + 2 * PD_CELL_ACTIVATIONS };

bool pd_emit_recurrence(pd_node *origin, const pd_cell *cell, bool is_reverse,
                        pd_value *const inputs[PD_RECURRENCE_INPUTS], pd_value *outputs[PD_RECURRENCE_OUTPUTS])
{
    int64_t choices[CHOICE_COUNT] = {cell->kind, is_reverse, cell->resets_first, cell->couples_gates};
    float numbers[NUMBER_COUNT] = {cell->clip};

    for (size_t i = 0; i < PD_CELL_ACTIVATIONS; i++) {
        choices[ACTIVATIONS + i] = cell->activations[i].kind;
        numbers[PARAMETERS + 2 * i] = cell->activations[i].alpha;
        numbers[PARAMETERS + 2 * i + 1] = cell->activations[i].beta;
    }
    return pd_emit_outputs(
        origin, "Recurrence",
        PD_ATTRIBUTES(PD_INTS("choices", choices, CHOICE_COUNT), PD_FLOATS("numbers", numbers, NUMBER_COUNT)), inputs,
        PD_RECURRENCE_INPUTS, outputs, PD_RECURRENCE_OUTPUTS);
}

static void read_cell(pd_node *node, recurrence *params)
{
    const int64_t *choices = pd_attribute_ints(node, "choices").at;
    const float *numbers = pd_attribute_floats(node, "numbers").at;

    params->is_reverse = choices[IS_REVERSE];
    params->cell = (pd_cell){.kind = choices[KIND],
                             .units = node->inputs[PD_RECURRENCE_WEIGHTS]->shape.dims[1],
                             .clip = numbers[CLIP],
                             .resets_first = choices[RESETS_FIRST],
                             .couples_gates = choices[COUPLES_GATES]};
    for (size_t i = 0; i < PD_CELL_ACTIVATIONS; i++)
        params->cell.activations[i] =
            (pd_activation){choices[ACTIVATIONS + i], numbers[PARAMETERS + 2 * i], numbers[PARAMETERS + 2 * i + 1]};
}

static bool compile_recurrence(pd_node *node)
{
    const int64_t *dims = node->inputs[PD_RECURRENCE_DRIVE]->shape.dims;
    recurrence *params = pd_params(node, sizeof *params);

    if (!params)
        return false;
    *params = (recurrence){node->kernels, .batch = dims[0], .steps = dims[1], .width = dims[2]};
    read_cell(node, params);
    node->run = run_recurrence;

    const int64_t units = (int64_t)params->cell.units;

    return pd_output(node, PD_RECURRENCE_SEQUENCE, PD_FLOAT32, &PD_SHAPE(dims[0], dims[1], units)) &&
           pd_output(node, PD_RECURRENCE_LAST_HIDDEN, PD_FLOAT32, &PD_SHAPE(dims[0], units)) &&
           pd_output(node, PD_RECURRENCE_LAST_MEMORY, PD_FLOAT32, &PD_SHAPE(dims[0], units));
}

static bool prepare_recurrence(pd_node *node)
{
    recurrence *params = node->params;
    const size_t units = params->cell.units, late_columns = params->cell.resets_first ? units : 0;
    pd_value *weights = node->inputs[PD_RECURRENCE_WEIGHTS], *bias = node->inputs[PD_RECURRENCE_BIAS];
    const bool is_constant = weights->data && (!bias || bias->data);

    params->product_count = late_columns ? 2 : 1;
    node->scratch_size = pd_round_up(TEAM_SIZE * (params->width + units) * sizeof(float), PD_CACHE_LINE);
    for (size_t i = 0; i < params->product_count; i++) {
        pd_product *product = &params->products[i];
        const size_t columns = i ? late_columns : params->width - late_columns;
        const pd_weight_layout layout = {.depth_step = 1, units, .first_column = i * (params->width - late_columns)};

        *product = (pd_product){pd_plan_matrix(node, units, columns, params->batch, false), .x_stride = units,
                                .y_stride = params->width};
        params->packed_offsets[i] = node->scratch_size;
        if (!is_constant)
            node->scratch_size += pd_matrix_size(&product->matrix);
        else if (!pd_pack_constants(node, weights, bias, &layout, &product->matrix, 1))
            return false;
    }
    if (is_constant)
        node->inputs[PD_RECURRENCE_WEIGHTS] = node->inputs[PD_RECURRENCE_BIAS] = NULL;

    const pd_matrix whole = pd_plan_matrix(node, units, params->width, params->batch, false);

    pd_cost_products(node, &whole, params->steps, params->batch);
    node->sample_ns += params->batch * params->steps * params->width / 2;
    return true;
}

const pd_op pd_recurrence_ops[] = {
    {"Recurrence", 2, PD_RECURRENCE_INPUTS, PD_RECURRENCE_OUTPUTS, compile_recurrence, prepare_recurrence,
     .flags = PD_OP_INTERNAL},
    {0},
};
