#include "agent/agent.h"

#include "agent/head.h"
#include "agent/transforms.h"

/* A head that says anything at all, so that one which lacks only its kind is not ignored. */
static bool is_given(const Pd__Wire__Head *head)
{
    return head && protobuf_c_message_get_packed_size(&head->base) > 0;
}

bool pd_agent_changes_graph(const Pd__Wire__Agent *agent, const Pd__Wire__Sampling *sampling)
{
    return sampling || (agent && (agent->n_normalize || is_given(agent->head) || agent->action));
}

static bool bound_first_output(pd_edit *edit, const Pd__Wire__Agent *agent)
{
    pd_port port;

    return pd_edit_find_output(edit, "action", "", &port) &&
           pd_check_not_state(edit, agent, "action", port.name, false) &&
           pd_edit_define(edit, port.name, pd_bound_action(edit, agent->action, &port, port.name));
}

static bool surround(pd_edit *edit, const Pd__Wire__Agent *agent, const Pd__Wire__Sampling *sampling)
{
    pd_head head = {agent, sampling && is_given(sampling->head) ? sampling->head : agent->head, sampling};

    if (!pd_normalize_inputs(edit, agent))
        return false;
    if (!is_given(head.settings) && sampling)
        return pd_edit_refuse(edit, "the model has no head to sample from; name one, such as categorical, in the "
                                    "call or in the model's settings");
    if (!is_given(head.settings))
        return pd_edit_add_model(edit) && (!agent->action || bound_first_output(edit, agent));
    if (head.settings->kind == PD__WIRE__HEAD__KIND__NONE)
        return pd_edit_refuse(edit, "head.kind is missing");
    return pd_head_begin(edit, &head) && pd_edit_add_model(edit) && pd_head_finish(edit, &head);
}

bool pd_agent_build(const Onnx__ModelProto *model, const Pd__Wire__Agent *agent, const Pd__Wire__Sampling *sampling,
                    pd_flat_model *flat, pd_error *err)
{
    static const Pd__Wire__Agent none = PD__WIRE__AGENT__INIT;
    pd_edit edit;
    bool ok = pd_edit_begin(&edit, model->graph, err) && surround(&edit, agent ? agent : &none, sampling) &&
              (flat->onnx = pd_arena_copy(&edit.arena, model, sizeof *model, err)) &&
              (flat->onnx->graph = pd_arena_copy(&edit.arena, &edit.graph, sizeof edit.graph, err));

    flat->arena = edit.arena;
    return ok;
}
