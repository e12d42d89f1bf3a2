#include "loadtest/soak/reference.h"

#include <inttypes.h>
#include <math.h>

#include "common/util.h"
#include "loadtest/random.h"

enum { INPUTS_MAX = 64, HIDDEN_MAX = 512, OUTPUTS_MAX = 16, INPUT_CHOICES = 1 << 16, LOGIT_SCALE = 256 };
#define TOLERANCE 1e-4

const soak_model soak_models[SOAK_MODELS] = {
    [SOAK_SMALL] = {"small", {SOAK_WIDTH, 16, 4}},
    [SOAK_FILED] = {"filed", {SOAK_WIDTH, 24, 3}},
    [SOAK_LARGE] = {"large", {INPUTS_MAX, HIDDEN_MAX, OUTPUTS_MAX}},
    [SOAK_COUNTER] = {"counter", {SOAK_WIDTH, 16, 4}},
    [SOAK_POLICY] = {"policy", {SOAK_WIDTH, 16, 5}},
};

typedef struct {
    uint64_t version;
    float layers[2][INPUTS_MAX * HIDDEN_MAX];
} network;

/* What the actions so far have ruled out, from each end of 0 to 1, for one uniform draw. */
typedef struct {
    double below, above;
} exclusion;

void soak_weights(soak_kind kind, uint64_t version, size_t layer, float *weights)
{
    const size_t *widths = soak_models[kind].widths;

    for (uint32_t i = 0; i < widths[layer] * widths[layer + 1]; i++) {
        uint32_t place = i + 1 + 100000 * (uint32_t)(2 * kind + layer);
        weights[i] = (float)(place * place * (2 * (uint32_t)version + 1) * 2654435761U >> 29) - 4;
    }
}

const float *soak_inputs(uint64_t choice)
{
    static float inputs[INPUT_CHOICES + SOAK_ROWS_MAX * INPUTS_MAX];
    static bool is_filled;

    for (size_t i = 0; !is_filled && i < PD_COUNT(inputs); i++)
        inputs[i] = (float)(load_random_bits(0, 0, i) % 15) - 7;
    is_filled = true;
    return inputs + choice % INPUT_CHOICES;
}

static const network *network_of(soak_kind kind, uint64_t version)
{
    static network recent[SOAK_MODELS][2];
    network *found = &recent[kind][version % 2];

    for (size_t layer = 0; found->version != version && layer < 2; layer++)
        soak_weights(kind, version, layer, found->layers[layer]);
    found->version = version;
    return found;
}

static void multiply(const float *restrict x, const float *restrict weights, const size_t widths[2], float *restrict y)
{
    for (size_t column = 0; column < widths[1]; column++)
        y[column] = 0;
    for (size_t row = 0; row < widths[0]; row++)
        for (size_t column = 0; column < widths[1]; column++)
            y[column] += x[row] * weights[row * widths[1] + column];
}

static void compute_row(const network *net, const size_t widths[3], const float *x, float *y)
{
    static float hidden[HIDDEN_MAX];

    multiply(x, net->layers[0], widths, hidden);
    for (size_t i = 0; i < widths[1]; i++)
        hidden[i] = PD_MAX(hidden[i], 0);
    multiply(hidden, net->layers[1], widths + 1, y);
}

static bool check_values(const float *got, const float *wanted, size_t count, pd_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (got[i] != wanted[i])
            return pd_fail(err, PD_PROTOCOL, "output %zu is %.9g, not %.9g", i, got[i], wanted[i]);
    return true;
}

/* A seed, a step and a row fix the draw. So whatever the inputs, version and carrier, one number must explain all
 * the actions that they have given, by its place among the cumulative probabilities. */
static bool check_action(const float *logits, size_t count, int64_t action, float log_prob, exclusion *draw,
                         pd_error *err)
{
    double total = 0, before = 0;

    if (action < 0 || action >= (int64_t)count)
        return pd_fail(err, PD_PROTOCOL, "there is no action %" PRId64, action);
    for (size_t i = 0; i < count; i++) {
        before = (int64_t)i == action ? total : before;
        total += exp((double)(logits[i] - logits[action]) / LOGIT_SCALE);
    }
    draw->below = fmax(draw->below, before / total);
    draw->above = fmax(draw->above, 1 - (before + 1) / total);
    if (!(fabs(log_prob + log(total)) <= TOLERANCE))
        return pd_fail(err, PD_PROTOCOL, "the log-probability is %g, not %g", log_prob, -log(total));
    return draw->below + draw->above <= 1 + TOLERANCE ||
           pd_fail(err, PD_PROTOCOL, "action %" PRId64 " needs another draw than its seed and step gave before",
                   action);
}

static bool check_row(const soak_question *question, const soak_answer *answer, size_t row, pd_error *err)
{
    static exclusion draws[SOAK_DRAWS][SOAK_DRAW_ROWS];
    const size_t *widths = soak_models[question->kind].widths;
    float y[OUTPUTS_MAX] = {0};

    compute_row(network_of(question->kind, answer->version), widths, question->x + row * widths[0], y);
    if (question->kind == SOAK_POLICY)
        return check_action(y, widths[2], answer->actions[row], answer->values[row], &draws[question->draw][row], err);
    return check_values(answer->values + row * widths[2], y, widths[2], err);
}

static bool check_rows(const soak_question *question, const soak_answer *answer, pd_error *err)
{
    size_t count = question->rows * (question->kind == SOAK_POLICY ? 1 : soak_models[question->kind].widths[2]);

    if (answer->count != count)
        return pd_fail(err, PD_PROTOCOL, "it has %zu values, not %zu", answer->count, count);
    if (answer->version < PD_MAX(question->least_version, 1))
        return pd_fail(err, PD_PROTOCOL, "version %" PRIu64 " was out before it was asked", question->least_version);
    for (size_t row = 0; row < question->rows; row++) {
        if (!check_row(question, answer, row, err)) {
            pd_error_prefix(err, "row %zu of %zu", row, question->rows);
            return false;
        }
    }
    return true;
}

bool soak_check(const soak_question *question, const soak_answer *answer, pd_error *err)
{
    if (check_rows(question, answer, err))
        return true;
    pd_error_prefix(err, "wrong answer from \"%s\", version %" PRIu64, soak_models[question->kind].name,
                    answer->version);
    return false;
}
