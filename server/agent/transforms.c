#include "agent/transforms.h"

#include <math.h>
#include <string.h>

bool pd_check_finite(pd_edit *edit, const char *key, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return pd_edit_refuse(edit, "%s[%zu] is %g, expected a finite number", key, i, (double)values[i]);
    return true;
}

bool pd_check_not_state(pd_edit *edit, const Pd__Wire__Agent *agent, const char *key, const char *name, bool is_input)
{
    for (size_t i = 0; i < agent->n_state; i++)
        if (strcmp(is_input ? agent->state[i]->input : agent->state[i]->output, name) == 0)
            return pd_edit_refuse(edit, "%s: \"%s\" carries the state; name another %s", key, name,
                                  is_input ? "input" : "output");
    return true;
}

/* Gives op(x, values), or x if there are none. */
static const char *apply_values(pd_edit *edit, const char *key, const char *op, const char *x, const float *values,
                                size_t count)
{
    edit->subject = key;
    return count ? PD_EDIT_APPLY(edit, op, x, pd_edit_row_values(edit, x, values, count)) : x;
}

static const char *clip(pd_edit *edit, const char *key, const char *x, const float *low, const float *high)
{
    edit->subject = key;
    return PD_EDIT_APPLY(edit, "Clip", x, pd_edit_row_values(edit, x, low, 1), pd_edit_row_values(edit, x, high, 1));
}

/* ---- Observations ---- */

static bool check_normalization(pd_edit *edit, const Pd__Wire__Normalization *norm, const pd_port *input)
{
    if (!pd_edit_check_count(edit, "normalize.mean", norm->n_mean, input) ||
        !pd_edit_check_count(edit, "normalize.std", norm->n_std, input) ||
        !pd_check_finite(edit, "normalize.mean", norm->mean, norm->n_mean) ||
        !pd_check_finite(edit, "normalize.std", norm->std, norm->n_std))
        return false;
    for (size_t i = 0; i < norm->n_std; i++)
        if (norm->std[i] <= 0)
            return pd_edit_refuse(edit, "normalize.std[%zu] is %g, expected more than 0, as in sqrt(variance + 1e-8)",
                                  i, (double)norm->std[i]);
    return norm->clip >= 0 ||
           pd_edit_refuse(edit, "normalize.clip is %g, expected more than 0, or 0 for no limit", (double)norm->clip);
}

static bool normalize(pd_edit *edit, const Pd__Wire__Normalization *norm, const char *input)
{
    const char *x = apply_values(edit, "normalize.mean", "Sub", input, norm->mean, norm->n_mean);
    float *low = pd_edit_allocate(edit, 1, sizeof *low);

    x = apply_values(edit, "normalize.std", "Div", x, norm->std, norm->n_std);
    if (low && norm->clip > 0) {
        *low = -norm->clip;
        x = clip(edit, "normalize.clip", x, low, &norm->clip);
    }
    return pd_edit_define(edit, input, x);
}

bool pd_normalize_inputs(pd_edit *edit, const Pd__Wire__Agent *agent)
{
    const char **done = pd_edit_allocate(edit, agent->n_normalize, sizeof *done);

    for (size_t i = 0; done && i < agent->n_normalize; i++) {
        const Pd__Wire__Normalization *norm = agent->normalize[i];
        pd_port input;

        if (!pd_edit_find_input(edit, "normalize.input", norm->input, &input) ||
            !pd_check_not_state(edit, agent, "normalize.input", input.name, true))
            return false;
        for (size_t before = 0; before < i; before++)
            if (strcmp(done[before], input.name) == 0)
                return pd_edit_refuse(edit, "normalize: input \"%s\" comes twice", input.name);
        done[i] = input.name;
        if (!check_normalization(edit, norm, &input) || !normalize(edit, norm, input.name))
            return false;
    }
    return done != NULL;
}

/* ---- Actions ---- */

static float low_at(const Pd__Wire__ActionBounds *bounds, size_t i)
{
    return bounds->n_low ? bounds->low[bounds->n_low > 1 ? i : 0] : -INFINITY;
}

static float high_at(const Pd__Wire__ActionBounds *bounds, size_t i)
{
    return bounds->n_high ? bounds->high[bounds->n_high > 1 ? i : 0] : INFINITY;
}

static bool check_range(pd_edit *edit, const Pd__Wire__ActionBounds *bounds, size_t i)
{
    double low = low_at(bounds, i), high = high_at(bounds, i);

    if (!(low <= high && low < INFINITY && high > -INFINITY))
        return pd_edit_refuse(edit, "action: no number lies between low %g and high %g, at element %zu", low, high, i);
    return !bounds->rescale || isfinite(high - low) ||
           pd_edit_refuse(edit, "action.rescale needs finite bounds, but element %zu has low %g and high %g", i, low,
                          high);
}

static bool check_bounds(pd_edit *edit, const Pd__Wire__ActionBounds *bounds, const pd_port *port)
{
    if (!bounds->n_low && !bounds->n_high)
        return pd_edit_refuse(edit, "action has neither low nor high");
    if (!pd_edit_check_count(edit, "action.low", bounds->n_low, port) ||
        !pd_edit_check_count(edit, "action.high", bounds->n_high, port))
        return false;
    if (bounds->n_low > 1 && bounds->n_high > 1 && bounds->n_low != bounds->n_high)
        return pd_edit_refuse(edit, "action.low has %zu values, and action.high has %zu", bounds->n_low,
                              bounds->n_high);
    for (size_t i = 0; i < PD_MAX(bounds->n_low, bounds->n_high); i++)
        if (!check_range(edit, bounds, i))
            return false;
    return true;
}

static const char *rescale(pd_edit *edit, const Pd__Wire__ActionBounds *bounds, const char *action)
{
    size_t count = PD_MAX(bounds->n_low, bounds->n_high);
    float *radius = pd_edit_allocate(edit, count, sizeof *radius);
    float *middle = pd_edit_allocate(edit, count, sizeof *middle);

    for (size_t i = 0; middle && i < count; i++) {
        radius[i] = high_at(bounds, i) / 2 - low_at(bounds, i) / 2;
        middle[i] = high_at(bounds, i) / 2 + low_at(bounds, i) / 2;
    }
    action = apply_values(edit, "action.rescale", "Mul", action, radius, count);
    return apply_values(edit, "action.rescale", "Add", action, middle, count);
}

/* Gives 1 for values that are all the same, which take fewer steps. */
static size_t distinct_count(const float *values, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (values[i] != values[0])
            return count;
    return PD_MIN(count, 1);
}

const char *pd_bound_action(pd_edit *edit, const Pd__Wire__ActionBounds *given, const pd_port *port, const char *action)
{
    Pd__Wire__ActionBounds *bounds = pd_edit_allocate(edit, 1, sizeof *bounds);

    if (!bounds || !check_bounds(edit, given, port))
        return NULL;
    *bounds = *given;
    if (pd_port_row_size(port) != PD_FREE) { /* otherwise the engine has yet to check their number */
        bounds->n_low = distinct_count(given->low, given->n_low);
        bounds->n_high = distinct_count(given->high, given->n_high);
    }
    if (bounds->rescale)
        action = rescale(edit, bounds, action);
    if (bounds->n_low == 1 && bounds->n_high == 1)
        return clip(edit, "action", action, bounds->low, bounds->high);
    action = apply_values(edit, "action.low", "Max", action, bounds->low, bounds->n_low);
    return apply_values(edit, "action.high", "Min", action, bounds->high, bounds->n_high);
}
