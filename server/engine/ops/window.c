#include "engine/ops/window.h"

typedef enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID } padding;

static bool check_list(pd_node *node, const char *name, pd_ints list, size_t count, int64_t least)
{
    if (list.count != count)
        return pd_refuse(node, "%s has %zu numbers, expected %zu", name, list.count, count);
    for (size_t i = 0; i < count; i++)
        if (list.at[i] < least || list.at[i] > INT32_MAX)
            return pd_refuse(node, "%s has %lld, expected %lld to %d", name, (long long)list.at[i], (long long)least,
                             INT32_MAX);
    return true;
}

bool pd_window_list(pd_node *node, const char *name, size_t count, int64_t least, int64_t list[])
{
    pd_ints given = pd_attribute_ints(node, name);

    if (given.count && !check_list(node, name, given, count, least))
        return false;
    for (size_t i = 0; i < count; i++)
        list[i] = given.count ? given.at[i] : least;
    return true;
}

static void pad_to_same(pd_window_axis *axis, padding mode)
{
    axis->output = (axis->input + axis->stride - 1) / axis->stride;

    int64_t total = PD_MAX(0, (axis->output - 1) * axis->stride + pd_window_extent(axis) - axis->input);

    axis->pad_before = mode == SAME_UPPER ? total / 2 : total - total / 2;
    axis->pad_after = total - axis->pad_before;
}

/* Rounding up adds no window that would start past the input. */
static void count_windows(pd_window_axis *axis, bool rounds_up)
{
    int64_t room =
        axis->input + axis->pad_before + axis->pad_after - pd_window_extent(axis) + (rounds_up ? axis->stride - 1 : 0);

    axis->output = room < 0 ? -1 : room / axis->stride + 1;
    if (rounds_up && axis->output > 0 && (axis->output - 1) * axis->stride >= axis->input + axis->pad_before)
        axis->output--;
}

static bool complete_axis(pd_node *node, pd_window_axis *axis, padding mode)
{
    if (mode == VALID)
        axis->pad_before = axis->pad_after = 0;
    if (mode == SAME_UPPER || mode == SAME_LOWER)
        pad_to_same(axis, mode);
    else
        count_windows(axis, mode == EXPLICIT && pd_attribute_int(node, "ceil_mode", 0));
    if (axis->output < 0)
        return pd_refuse(node, "a window of %lld does not fit an axis of %lld with padding of %lld and %lld",
                         (long long)pd_window_extent(axis), (long long)axis->input, (long long)axis->pad_before,
                         (long long)axis->pad_after);
    if (axis->output > INT32_MAX || pd_window_extent(axis) > INT32_MAX)
        return pd_refuse(node, "its window or its output is longer than %d", INT32_MAX);
    return true;
}

bool pd_window_read(pd_node *node, pd_ints image, pd_ints kernel, pd_window *window)
{
    static const char *const paddings[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    int64_t strides[PD_WINDOW_RANK], dilations[PD_WINDOW_RANK], pads[2 * PD_WINDOW_RANK];
    size_t rank = image.count;
    padding mode =
        *pd_attribute_string(node, "auto_pad", "") ? pd_attribute_choice(node, "auto_pad", paddings) : EXPLICIT;

    if (rank < 1 || rank > PD_WINDOW_RANK)
        return pd_refuse(node, "the input has %zu spatial axes, expected 1 to %d", rank, PD_WINDOW_RANK);
    if (!check_list(node, "the image's shape", image, rank, 0) || !check_list(node, "kernel_shape", kernel, rank, 1) ||
        !pd_window_list(node, "strides", rank, 1, strides) || !pd_window_list(node, "dilations", rank, 1, dilations) ||
        !pd_window_list(node, "pads", 2 * rank, 0, pads))
        return false;
    window->rank = rank;
    for (size_t i = 0; i < PD_WINDOW_RANK; i++)
        window->axes[i] = (pd_window_axis){1, 1, 1, 1, 1, 0, 0};
    for (size_t i = 0; i < rank; i++) {
        pd_window_axis *axis = &window->axes[PD_WINDOW_RANK - rank + i];

        *axis = (pd_window_axis){image.at[i], 0, kernel.at[i], strides[i], dilations[i], pads[i], pads[rank + i]};
        if (!complete_axis(node, axis, mode))
            return false;
    }
    return true;
}
