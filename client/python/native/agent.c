#include "client/python/native/agent.h"

static int parse_floats(PyObject *bytes, void *floats)
{
    char *data;
    Py_ssize_t size;

    if (PyBytes_AsStringAndSize(bytes, &data, &size) != 0)
        return false;
    *(pd_floats *)floats = (pd_floats){(const void *)data, (size_t)size / sizeof(float)};
    return true;
}

static int parse_head(PyObject *fields, void *result)
{
    pd_head *head = result;
    int kind;
    const char *sizes;
    Py_ssize_t size;

    if (!PyArg_ParseTuple(fields, "izy#zO&", &kind, &head->output, &sizes, &size, &head->log_std_output, parse_floats,
                          &head->log_std))
        return false;
    head->kind = (pd_head_kind)kind;
    head->sizes = (const void *)sizes;
    head->size_count = (size_t)size / sizeof *head->sizes;
    return true;
}

PyObject *pd_read_head(PyObject *value, pd_head *head)
{
    PyObject *fields = PyObject_CallFunctionObjArgs(pd_imported.pack_head, value, NULL);

    if (fields && !parse_head(fields, head))
        Py_CLEAR(fields);
    return fields;
}

int pd_parse_seed(PyObject *seed, void *result)
{
    pd_sampling *sampling = result;
    pd_error err;

    sampling->seeded = seed != Py_None;
    if (!sampling->seeded)
        return true;

    PyObject *number = PyNumber_Index(seed);
    sampling->seed = number ? PyLong_AsUnsignedLongLong(number) : 0;
    Py_XDECREF(number);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    pd_error_set(&err, PD_BAD_SETTING, "the seed must be None or a whole number from 0 to 2**64 - 1");
    pd_raise(&err);
    return false;
}

static Py_ssize_t count_ports(PyObject *tuple)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    pd_error err;

    if (count <= PD_MAX_PORTS)
        return count;
    pd_error_set(&err, PD_BAD_SETTING, "%zd inputs or outputs were listed; the limit is %d", count, PD_MAX_PORTS);
    pd_raise(&err);
    return -1;
}

int pd_parse_state(PyObject *fields, void *result)
{
    pd_state_pairs *state = result;
    const Py_ssize_t count = count_ports(fields);

    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(fields, i), "ss", &state->pairs[i].input, &state->pairs[i].output))
            return false;
    state->count = (size_t)count;
    return count >= 0;
}

static int parse_normalizations(PyObject *fields, void *result)
{
    pd_whole_agent *whole = result;
    const Py_ssize_t count = count_ports(fields);

    for (Py_ssize_t i = 0; i < count; i++) {
        pd_normalization *one = &whole->normalize[i];

        if (!PyArg_ParseTuple(PyTuple_GetItem(fields, i), "zO&O&f", &one->input, parse_floats, &one->mean, parse_floats,
                              &one->std, &one->clip))
            return false;
    }
    whole->agent.normalize = whole->normalize;
    whole->agent.normalize_count = (size_t)count;
    return count >= 0;
}

bool pd_read_agent(PyObject *fields, pd_whole_agent *whole)
{
    pd_agent *agent = &whole->agent;
    int rescale;

    if (!PyArg_ParseTuple(fields, "O&O&(O&O&p)O&", parse_normalizations, whole, parse_head, &agent->head, parse_floats,
                          &agent->action.low, parse_floats, &agent->action.high, &rescale, pd_parse_state,
                          &whole->state))
        return false;
    agent->action.rescale = rescale;
    agent->state = whole->state.pairs;
    agent->state_count = whole->state.count;
    return true;
}
