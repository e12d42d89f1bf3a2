#include "client/python/native/call.h"

#include "client/python/native/pending.h"

PyObject *pd_call_receive(const pd_call *call, const pd_result *result)
{
    pd_handle_learn(call->handle, call->lane);

    PyObject *outputs = pd_arrays_from_result(result, call->extent);
    if (call->receipts) {
        PyObject *before = call->receipts->latest;

        *call->receipts = (pd_receipts){call->receipts->count + 1, Py_XNewRef(outputs)};
        Py_XDECREF(before);
    }
    return outputs;
}

static PyObject *round_trip(const pd_call *call, const pd_inputs *inputs, const pd_choice *choice, pd_error *err)
{
    pd_model *model = pd_handle_opened(call->handle, call->lane);
    const pd_result *result = call->episode   ? pd_step(call->episode, inputs->tensors, inputs->count, choice, err)
                              : call->sampler ? pd_sample(call->sampler, inputs->tensors, inputs->count, choice, err)
                                              : pd_predict(model, inputs->tensors, inputs->count, err);

    pd_lane_regain_gil(call->lane);
    return result ? pd_call_receive(call, result) : NULL;
}

static PyObject *send_only(const pd_call *call, const pd_inputs *inputs, const pd_choice *choice, pd_error *err)
{
    pd_model *model = pd_handle_opened(call->handle, call->lane);
    const pd_ticket ticket = call->episode ? pd_step_submit(call->episode, inputs->tensors, inputs->count, choice, err)
                             : call->sampler
                                 ? pd_sample_submit(call->sampler, inputs->tensors, inputs->count, choice, err)
                                 : pd_submit(model, inputs->tensors, inputs->count, err);

    pd_lane_regain_gil(call->lane);
    return ticket ? pd_pending_new(call, ticket) : NULL;
}

static bool read_epsilon(PyObject *value, float *epsilon, pd_error *err)
{
    const double number = PyFloat_AsDouble(value);

    *epsilon = (float)number;
    if (number >= 0 && number <= 1)
        return true;
    PyErr_Clear();
    return pd_fail(err, PD_BAD_INPUT, "epsilon must be a number from 0 to 1");
}

static PyObject *send(const pd_call *call, const pd_inputs *inputs, pd_error *err)
{
    static const pd_port mask_port = {.name = "mask", .dtype = PD_BOOL, .any_rank = true};
    pd_tensor mask;
    pd_choice choice = {.mask = call->mask ? &mask : NULL};
    PyObject *mask_owner = NULL, *result = NULL;

    if (call->epsilon && !read_epsilon(call->epsilon, &choice.epsilon, err))
        return NULL;
    if (call->mask && !(mask_owner = pd_array_view(call->mask, &mask_port, &mask, err)))
        return NULL;
    if (!call->mask || call->extent == PD_BATCH || pd_add_batch_axis(&mask.shape, &mask_port, err))
        result = (call->purpose == PD_TO_CALL ? round_trip : send_only)(call, inputs, &choice, err);
    Py_XDECREF(mask_owner);
    return result;
}

PyObject *pd_call_make(const pd_call *call, const pd_model_info *model, pd_arguments arguments, pd_error *err)
{
    pd_inputs inputs;
    PyObject *result = pd_inputs_gather(&inputs, model, arguments, call->extent, err) ? send(call, &inputs, err) : NULL;

    pd_inputs_release(&inputs);
    return result;
}

PyObject *pd_call_finish(const pd_call *call, PyObject *result, pd_error *err)
{
    if (call->lane)
        pd_lane_release(call->lane);
    if (!result)
        pd_pool_raise(call->handle->pool, err);
    return result;
}
