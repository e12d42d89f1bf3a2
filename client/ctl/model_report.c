#include "client/ctl/model_report.h"

#include "common/util.h"

static const char *const head_names[] = {
    [PD_ARGMAX] = "argmax",           [PD_EPSILON_GREEDY] = "epsilon_greedy",
    [PD_CATEGORICAL] = "categorical", [PD_MULTI_DISCRETE] = "multi_discrete",
    [PD_GAUSSIAN] = "gaussian",       [PD_SQUASHED_GAUSSIAN] = "squashed_gaussian",
};

void pd_put_model(json_object *object, const pd_model_info *info)
{
    pd_put_text(object, "name", info->name);
    pd_put_count(object, "version", info->version);
    pd_put_count(object, "weight_bytes", info->size);
    if (info->head == PD_NO_HEAD)
        pd_put_null(object, "head");
    else
        pd_put_text(object, "head", (size_t)info->head < PD_COUNT(head_names) ? head_names[info->head] : "unknown");
    pd_put_flag(object, "stateful", info->is_stateful);
    pd_put_signature(object, &info->signature);
}
