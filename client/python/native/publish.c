#include "client/python/native/publish.h"

#include "client/c/model_file.h"
#include "client/python/native/agent.h"
#include "client/python/native/arrays.h"
#include "common/arena.h"

/* What an update points into. */
typedef struct {
    pd_arena arena;
    PyObject *arrays; /* a list */
    pd_whole_agent agent;
    pd_identity base;
} storage;

static bool view(storage *kept, PyObject *value, const char *name, pd_tensor *tensor, pd_error *err)
{
    PyObject *array = pd_array_view(value, &(pd_port){.name = name, .dtype = PD_FLOAT32}, tensor, err);
    const bool ok = array && PyList_Append(kept->arrays, array) == 0;

    Py_XDECREF(array);
    return ok;
}

static bool read_weights(storage *kept, PyObject *pairs, pd_update *update, pd_error *err)
{
    const size_t count = (size_t)PyTuple_Size(pairs);
    pd_weight_update *weights = pd_arena_alloc(&kept->arena, count, sizeof *weights, err);
    PyObject *value;

    for (size_t i = 0; weights && i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "sO", &weights[i].name, &value) ||
            !view(kept, value, weights[i].name, &weights[i].tensor, err))
            return false;
    update->weights = weights;
    update->weight_count = count;
    return weights != NULL;
}

static bool read_probe(storage *kept, PyObject *values, const pd_tensor **result, size_t *count, pd_error *err)
{
    *count = (size_t)PyTuple_Size(values);

    pd_tensor *tensors = pd_arena_alloc(&kept->arena, *count, sizeof *tensors, err);
    for (size_t i = 0; tensors && i < *count; i++)
        if (!view(kept, PyTuple_GetItem(values, (Py_ssize_t)i), "probe", &tensors[i], err))
            return false;
    *result = tensors;
    return tensors != NULL;
}

/* `bytes` are a pd_identity's, or empty. */
static void build_on_if_later(storage *kept, const char *bytes, Py_ssize_t size, pd_update *update)
{
    pd_identity known;

    if (size != sizeof known)
        return;
    memcpy(&known, bytes, sizeof known);
    if (!update->base || known.created_us > kept->base.created_us)
        kept->base = known;
    update->base = &kept->base;
}

static bool read_update(storage *kept, PyObject *args, const char **name, pd_update *update, pd_error *err)
{
    PyObject *weights, *agent, *inputs, *outputs;
    const char *file, *seen, *published;
    Py_ssize_t file_size, seen_size, published_size;
    unsigned long long graph;

    if (!PyArg_ParseTuple(args, "sz#O!KOO!O!y#y#", name, &file, &file_size, &PyTuple_Type, &weights, &graph, &agent,
                          &PyTuple_Type, &inputs, &PyTuple_Type, &outputs, &seen, &seen_size, &published,
                          &published_size))
        return false;
    *update =
        (pd_update){file, (size_t)file_size, .graph = graph, .agent = agent == Py_None ? NULL : &kept->agent.agent};
    build_on_if_later(kept, seen, seen_size, update);
    build_on_if_later(kept, published, published_size, update);
    return (!update->agent || pd_read_agent(agent, &kept->agent)) && read_weights(kept, weights, update, err) &&
           read_probe(kept, inputs, &update->probe_inputs, &update->probe_input_count, err) &&
           read_probe(kept, outputs, &update->probe_outputs, &update->probe_output_count, err);
}

PyObject *pd_publish_on(pd_lane *lane, PyObject *args, pd_error *err)
{
    storage kept = {.arrays = PyList_New(0)};
    const pd_model_info *info = NULL;
    const char *name;
    pd_update update;

    if (kept.arrays && read_update(&kept, args, &name, &update, err)) {
        info = pd_publish(lane->client, name, &update, err);
        pd_lane_regain_gil(lane);
    }
    pd_arena_free(&kept.arena);
    Py_XDECREF(kept.arrays);
    if (!info)
        return NULL;
    return Py_BuildValue("KKy#", info->version, info->graph, &info->identity, (Py_ssize_t)sizeof info->identity);
}

static void free_contents(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, NULL));
}

/* Takes the contents. A bytes object would need a copy. */
static PyObject *as_array(pd_bytes contents)
{
    PyObject *owner = PyCapsule_New(contents.data, NULL, free_contents);
    PyObject *array =
        owner ? PyArray_SimpleNewFromData(1, &(npy_intp){(npy_intp)contents.size}, NPY_UINT8, contents.data) : NULL;

    if (!owner)
        free(contents.data);
    if (!array)
        Py_XDECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) != 0)
        Py_CLEAR(array);
    return array;
}

PyObject *pd_read_whole_model(PyObject *module, PyObject *path)
{
    PyObject *encoded;
    pd_bytes file;

    if (!PyUnicode_FSConverter(path, &encoded))
        return NULL;

    const char *name = PyBytes_AsString(encoded);
    PyThreadState *thread = PyEval_SaveThread();
    const bool is_whole = pd_read_to_publish(name, &file);
    PyEval_RestoreThread(thread);
    Py_DECREF(encoded);
    return is_whole ? as_array(file) : Py_BuildValue("");
}
