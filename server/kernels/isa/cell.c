/* The gates of RNN, GRU and LSTM cells. */
#include "kernels/cell.h"

#include "kernels/isa/parts.h"
#include "kernels/isa/vec_math.h"

/* Some units of a cell, at most a vector of them. */
typedef struct {
    const pd_cell *cell;
    const float *drive, *sums;
    size_t first, count;
    bool is_usual; /* sigmoid gates, tanh elsewhere and no clip */
} units;

enum { GATE, CANDIDATE, OUTPUT };

static vec activate_any(const pd_activation *activation, vec x)
{
    float lanes[PD_LANES];

    vec_store(lanes, x);
    pd_activate(&PD_PER_ISA(pd_kernels), activation, lanes, lanes, PD_LANES);
    return vec_load(lanes);
}

PD_INLINE vec activate(units at, int role, vec x)
{
    if (at.is_usual)
        return role == GATE ? vec_sigmoid(x) : vec_tanh(x);
    return activate_any(&at.cell->activations[role], role == OUTPUT ? x : vec_clamp(x, -at.cell->clip, at.cell->clip));
}

PD_INLINE vec load(units at, const float *array, size_t gate)
{
    return vec_load_up_to(array + gate * at.cell->units + at.first, at.count);
}

PD_INLINE void store(units at, float *array, vec value)
{
    vec_store_up_to(array + at.first, value, at.count);
}

PD_INLINE vec gate_input(units at, size_t gate)
{
    return load(at, at.drive, gate) + load(at, at.sums, gate);
}

PD_INLINE vec lstm_gate(units at, const pd_cell_state *state, size_t gate, vec memory)
{
    vec input = gate_input(at, gate);

    return activate(at, GATE, state->peepholes ? vec_fma(load(at, state->peepholes, gate), memory, input) : input);
}

PD_INLINE vec lstm_memory(units at, const pd_cell_state *state)
{
    vec memory = load(at, state->memory, 0);
    vec input = lstm_gate(at, state, 0, memory);
    vec forget = at.cell->couples_gates ? 1 - input : lstm_gate(at, state, 2, memory);

    return vec_fma(forget, memory, input * activate(at, CANDIDATE, gate_input(at, 3)));
}

PD_INLINE vec lstm_hidden(units at, const pd_cell_state *state)
{
    vec memory = load(at, state->memory, 0);

    return lstm_gate(at, state, 1, memory) * activate(at, OUTPUT, memory);
}

PD_INLINE vec gru_candidate_input(units at)
{
    vec reset = at.cell->resets_first ? vec_splat(1) : activate(at, GATE, gate_input(at, 1));

    return vec_fma(reset, load(at, at.sums, 2), load(at, at.drive, 2));
}

PD_INLINE vec gru_hidden(units at, const pd_cell_state *state, const float *candidate_input)
{
    vec update = activate(at, GATE, gate_input(at, 0));
    vec candidate = activate(at, CANDIDATE, load(at, candidate_input, 0));

    return vec_fma(1 - update, candidate, update * load(at, state->hidden, 0));
}

/* Moves to the next units. False at the end. */
PD_INLINE bool next(units *at)
{
    at->first += at->count;
    at->count = PD_MIN(at->cell->units - at->first, PD_LANES);
    return at->count > 0;
}

/* In two passes, neither of which has an activation wait for another. */
PD_INLINE void advance(units all, pd_cell_kind kind, const pd_cell_state *state, float *y)
{
    for (units at = all; kind == PD_CELL_LSTM && next(&at);)
        store(at, state->memory, lstm_memory(at, state));
    for (units at = all; kind == PD_CELL_GRU && next(&at);)
        store(at, y, gru_candidate_input(at));
    for (units at = all; next(&at);) {
        vec hidden = kind == PD_CELL_LSTM  ? lstm_hidden(at, state)
                     : kind == PD_CELL_GRU ? gru_hidden(at, state, y)
                                           : activate(at, GATE, gate_input(at, 0));

        store(at, state->hidden, hidden);
        store(at, y, hidden);
    }
}

static bool is_usual(const pd_cell *cell)
{
    return cell->kind != PD_CELL_RNN && cell->activations[GATE].kind == PD_UNARY_SIGMOID &&
           cell->activations[CANDIDATE].kind == PD_UNARY_TANH &&
           (cell->kind == PD_CELL_GRU || cell->activations[OUTPUT].kind == PD_UNARY_TANH) && isinf(cell->clip);
}

void PD_PER_ISA(pd_advance_cell)(const pd_cell *cell, const pd_cell_state *state, const float *drive, const float *sums,
                                 float *y)
{
    if (!is_usual(cell))
        advance((units){cell, drive, sums}, cell->kind, state, y);
    else if (cell->kind == PD_CELL_LSTM)
        advance((units){cell, drive, sums, .is_usual = true}, PD_CELL_LSTM, state, y);
    else
        advance((units){cell, drive, sums, .is_usual = true}, PD_CELL_GRU, state, y);
}

void PD_PER_ISA(pd_reset_hidden)(const pd_cell *cell, const pd_cell_state *state, const float *drive, const float *sums,
                                 float *y)
{
    for (units at = {cell, drive, sums, .is_usual = is_usual(cell)}; next(&at);)
        store(at, y, activate(at, GATE, gate_input(at, 1)) * load(at, state->hidden, 0));
}
