#include "client/python/native/model.h"

#include "client/python/native/describe.h"
#include "client/python/native/sampler.h"

PyTypeObject *pd_handle_type;

void pd_handle_learn(pd_handle *handle, const pd_lane *lane)
{
    const pd_model_info *info = pd_model_describe(pd_handle_opened(handle, lane));

    if (handle->is_known && info->identity.created_us < handle->identity.created_us)
        return; /* another lane has seen a later one meanwhile */
    handle->identity = info->identity;
    handle->version = info->version;
    handle->is_known = true;
}

static pd_model *open_on(pd_handle *handle, pd_lane *lane, pd_error *err)
{
    const pd_identity known = handle->identity;
    pd_opened *opened = pd_per_lane_reserve(&handle->models, lane, err) ? malloc(sizeof *opened) : NULL;

    if (!opened) {
        pd_fail_memory(err);
        return NULL;
    }
    opened->revision = handle->revision;
    opened->model = handle->is_known ? pd_model_reopen(lane->client, handle->name, &known, err)
                                     : pd_model_open(lane->client, handle->name, err);
    pd_lane_regain_gil(lane);
    if (!opened->model) {
        free(opened);
        return NULL;
    }
    handle->models.items[lane->index] = opened;
    pd_handle_learn(handle, lane);
    return opened->model;
}

static pd_model *refresh(pd_opened *opened, uint64_t revision, pd_lane *lane, pd_error *err)
{
    const bool ok = pd_model_refresh(opened->model, err);

    pd_lane_regain_gil(lane);
    if (!ok)
        return NULL;
    opened->revision = revision;
    return opened->model;
}

pd_model *pd_handle_model(pd_handle *handle, pd_lane *lane, pd_error *err)
{
    pd_opened *opened = pd_per_lane_get(&handle->models, lane);

    if (!opened)
        return open_on(handle, lane, err);
    pd_model_adopt(opened->model, &handle->identity);
    return opened->revision == handle->revision ? opened->model : refresh(opened, handle->revision, lane, err);
}

static PyObject *run(pd_handle *handle, pd_arguments arguments, pd_purpose purpose, pd_extent extent)
{
    pd_error err;
    const pd_call call = {handle, pd_pool_take(handle->pool, purpose, &err), purpose, extent};
    const pd_model *model = call.lane ? pd_handle_model(handle, call.lane, &err) : NULL;

    return pd_call_finish(&call, model ? pd_call_make(&call, pd_model_describe(model), arguments, &err) : NULL, &err);
}

PD_DEFINE_CALL(predict, run, PD_TO_CALL, PD_BATCH)
PD_DEFINE_CALL(predict_one, run, PD_TO_CALL, PD_SAMPLE)
PD_DEFINE_CALL(submit, run, PD_TO_SUBMIT, PD_BATCH)
PD_DEFINE_CALL(submit_one, run, PD_TO_SUBMIT, PD_SAMPLE)
PD_DEFINE_CALL(sample, pd_handle_sample, PD_TO_CALL, PD_BATCH)
PD_DEFINE_CALL(sample_one, pd_handle_sample, PD_TO_CALL, PD_SAMPLE)

static PyObject *describe(pd_handle *handle, PyObject *unused)
{
    pd_error err;
    const pd_call call = {handle, pd_pool_take(handle->pool, PD_TO_CALL, &err)};
    const pd_model *model = call.lane ? pd_handle_model(handle, call.lane, &err) : NULL;
    PyObject *result = NULL;

    if (model) {
        pd_model_info info = *pd_model_describe(model);

        info.version = handle->version;
        result = pd_describe_model(&info);
    }
    return pd_call_finish(&call, result, &err);
}

static bool read_identity(pd_handle *handle, const char *bytes, Py_ssize_t size)
{
    if (size != 0 && size != sizeof handle->identity) {
        PyErr_Format(PyExc_ValueError, "an identity has %zu bytes, not %zd", sizeof handle->identity, size);
        return false;
    }
    handle->is_known = size != 0;
    memcpy(&handle->identity, bytes, (size_t)size);
    return true;
}

static PyObject *adopt(pd_handle *handle, PyObject *args)
{
    const char *known;
    Py_ssize_t size;
    unsigned long long version;

    if (!PyArg_ParseTuple(args, "y#K", &known, &size, &version) || !read_identity(handle, known, size))
        return NULL;
    handle->version = version;
    handle->revision++;
    Py_RETURN_NONE;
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

    pd_handle *handle = (pd_handle *)PyType_GenericAlloc(type, 0);
    if (!handle)
        return NULL;
    handle->pool = (pd_pool *)Py_NewRef(pool);
    handle->name = strdup(name);
    if (!(handle->name || PyErr_NoMemory()) || !read_identity(handle, known, known_size))
        Py_CLEAR(handle);
    return (PyObject *)handle;
}

static void handle_dealloc(pd_handle *handle)
{
    for (size_t i = 0; i < 4; i++)
        Py_XDECREF(handle->drawings[i / 2][i % 2]);
    for (pd_lane *lane = handle->pool->lanes; lane; lane = lane->next) {
        pd_opened *opened = pd_per_lane_get(&handle->models, lane);

        if (opened)
            pd_lane_discard(lane, (pd_litter){.model = opened->model});
        free(opened);
    }
    free(handle->models.items);
    free(handle->name);
    Py_DECREF(handle->pool);
    pd_free_object((PyObject *)handle);
}

#define SAMPLE_OPTIONS "head=None, deterministic=False, seed=None, " PD_CHOICE_OPTIONS

static PyMethodDef methods[] = {
    PD_CALL_METHOD(predict, "", "Runs the model on inputs shaped as it declares them. Returns an array, or a tuple."),
    PD_CALL_METHOD(predict_one, "", "Runs the model on one sample, with no batch axis going in or coming out."),
    PD_CALL_METHOD(submit, "", "Starts predict(), and returns a Pending. The inputs may be reused at once."),
    PD_CALL_METHOD(submit_one, "", "Starts predict_one(), and returns a Pending without waiting."),
    PD_CALL_METHOD(sample, SAMPLE_OPTIONS,
                   "Draws actions, and returns them with their log-probabilities and the model's other outputs.\n\n"
                   "The same seed gives the same draws; sampler(seed=) gives a stream of them."),
    PD_CALL_METHOD(sample_one, SAMPLE_OPTIONS, "As sample(), with no batch axis going in or coming out."),
    {"_adopt", PD_METHOD(adopt), METH_VARARGS, "Takes the identity and number of a version that it has published."},
    {"_describe", PD_METHOD(describe), METH_NOARGS, "Opens the model if need be, and describes it."},
    {"_identity", PD_METHOD(identity), METH_NOARGS, "What a copy of this handle needs to recognise the model."},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, handle_new}, {Py_tp_dealloc, handle_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec pd_handle_spec = {"predictd._native.Model", sizeof(pd_handle),
                              .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
