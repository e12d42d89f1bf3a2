#include "client/python/native/model.h"

#include "client/python/native/describe.h"
#include "client/python/native/inputs.h"
#include "client/python/native/pending.h"

PyTypeObject *pd_handle_type;

void pd_handle_learn(pd_handle *handle, const pd_lane *lane)
{
    const pd_model_info *info = pd_model_describe(handle->opened[lane->index]);

    handle->identity = info->identity;
    handle->version = info->version;
    handle->is_known = true;
}

static bool make_room(pd_handle *handle, const pd_lane *lane, pd_error *err)
{
    if (lane->index < handle->lane_count)
        return true;

    pd_model **opened = reallocarray(handle->opened, lane->index + 1, sizeof *opened);
    if (!opened)
        return pd_fail_memory(err);
    handle->opened = opened;
    while (handle->lane_count <= lane->index)
        opened[handle->lane_count++] = NULL;
    return true;
}

static pd_model *open_on(pd_handle *handle, pd_lane *lane, pd_error *err)
{
    const pd_identity known = handle->identity;

    if (!make_room(handle, lane, err))
        return NULL;

    pd_model *model = handle->is_known ? pd_model_reopen(lane->client, handle->name, &known, err)
                                       : pd_model_open(lane->client, handle->name, err);
    pd_lane_regain_gil(lane);
    handle->opened[lane->index] = model;
    if (model)
        pd_handle_learn(handle, lane);
    return model;
}

static pd_model *model_on(pd_handle *handle, pd_lane *lane, pd_error *err)
{
    pd_model *model = lane->index < handle->lane_count ? handle->opened[lane->index] : NULL;

    if (!model)
        return open_on(handle, lane, err);
    pd_model_adopt(model, &handle->identity);
    return model;
}

/* Gives up the lane, if one was taken, and raises *err if there is no result. */
static PyObject *finish(pd_handle *handle, pd_lane *lane, PyObject *result, pd_error *err)
{
    if (lane)
        pd_lane_release(lane);
    if (!result)
        pd_pool_raise(handle->pool, err);
    return result;
}

static PyObject *round_trip(pd_handle *handle, pd_lane *lane, const pd_inputs *inputs, pd_error *err)
{
    const pd_result *result = pd_predict(handle->opened[lane->index], inputs->tensors, inputs->count, err);

    pd_lane_regain_gil(lane);
    if (!result)
        return NULL;
    pd_handle_learn(handle, lane);
    return pd_arrays_from_result(result, inputs->extent);
}

static PyObject *send_only(pd_handle *handle, pd_lane *lane, const pd_inputs *inputs, pd_error *err)
{
    const pd_ticket ticket = pd_submit(handle->opened[lane->index], inputs->tensors, inputs->count, err);

    pd_lane_regain_gil(lane);
    return ticket ? pd_pending_new(handle, lane, ticket, inputs->extent) : NULL;
}

static PyObject *call(pd_handle *handle, pd_arguments arguments, pd_purpose purpose, pd_extent extent)
{
    pd_error err;
    pd_lane *lane = pd_pool_take(handle->pool, purpose, &err);
    pd_model *model = lane ? model_on(handle, lane, &err) : NULL;
    PyObject *result = NULL;

    if (model) {
        pd_inputs inputs;

        if (pd_inputs_gather(&inputs, pd_model_describe(model), arguments, extent, &err))
            result = (purpose == PD_TO_CALL ? round_trip : send_only)(handle, lane, &inputs, &err);
        pd_inputs_release(&inputs);
    }
    return finish(handle, lane, result, &err);
}

static PyObject *predict(pd_handle *handle, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return call(handle, (pd_arguments){values, positional, keywords}, PD_TO_CALL, PD_BATCH);
}

static PyObject *predict_one(pd_handle *handle, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return call(handle, (pd_arguments){values, positional, keywords}, PD_TO_CALL, PD_SAMPLE);
}

static PyObject *submit(pd_handle *handle, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return call(handle, (pd_arguments){values, positional, keywords}, PD_TO_SUBMIT, PD_BATCH);
}

static PyObject *submit_one(pd_handle *handle, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    return call(handle, (pd_arguments){values, positional, keywords}, PD_TO_SUBMIT, PD_SAMPLE);
}

static PyObject *describe(pd_handle *handle, PyObject *unused)
{
    pd_error err;
    pd_lane *lane = pd_pool_take(handle->pool, PD_TO_CALL, &err);
    pd_model *model = lane ? model_on(handle, lane, &err) : NULL;
    PyObject *result = NULL;

    if (model) {
        pd_model_info info = *pd_model_describe(model);

        info.version = handle->version;
        result = pd_describe_model(&info);
    }
    return finish(handle, lane, result, &err);
}

static PyObject *identity(pd_handle *handle, PyObject *unused)
{
    return PyBytes_FromStringAndSize((const char *)&handle->identity, handle->is_known ? sizeof handle->identity : 0);
}

static PyObject *handle_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *pool;
    const char *name, *known;
    Py_ssize_t known_size;

    if (!PyArg_ParseTuple(args, "O!sy#", pd_pool_type, &pool, &name, &known, &known_size))
        return NULL;
    if (known_size != 0 && known_size != sizeof(pd_identity))
        return PyErr_Format(PyExc_ValueError, "an identity has %zu bytes, not %zd", sizeof(pd_identity), known_size);

    pd_handle *handle = (pd_handle *)PyType_GenericAlloc(type, 0);
    if (!handle)
        return NULL;
    handle->pool = (pd_pool *)Py_NewRef(pool);
    handle->is_known = known_size != 0;
    memcpy(&handle->identity, known, (size_t)known_size);
    handle->name = strdup(name);
    if (!handle->name) {
        Py_DECREF(handle);
        return PyErr_NoMemory();
    }
    return (PyObject *)handle;
}

static void handle_dealloc(pd_handle *handle)
{
    for (pd_lane *lane = handle->pool->lanes; lane && lane->index < handle->lane_count; lane = lane->next)
        pd_lane_discard(lane, (pd_litter){.model = handle->opened[lane->index]});
    free(handle->opened);
    free(handle->name);
    Py_DECREF(handle->pool);
    pd_free_object((PyObject *)handle);
}

#define CALL(name, help)                                                                                         \
    {                                                                                                            \
#name, PD_METHOD(name), METH_FASTCALL | METH_KEYWORDS, #name "($self, /, *inputs, **named)\n--\n\n" help \
    }

static PyMethodDef methods[] = {
    CALL(predict, "Runs the model on inputs shaped as it declares them. Returns an array, or a tuple of several."),
    CALL(predict_one, "Runs the model on one sample, with no batch axis going in or coming out."),
    CALL(submit, "Starts predict(), and returns a Pending without waiting. The inputs may be reused at once."),
    CALL(submit_one, "Starts predict_one(), and returns a Pending without waiting."),
    {"_describe", PD_METHOD(describe), METH_NOARGS, "Opens the model if need be, and describes it."},
    {"_identity", PD_METHOD(identity), METH_NOARGS, "What a copy of this handle needs to recognise the model."},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, handle_new}, {Py_tp_dealloc, handle_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec pd_handle_spec = {"predictd._native.Model", sizeof(pd_handle),
                              .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
