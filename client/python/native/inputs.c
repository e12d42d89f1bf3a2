#include "client/python/native/inputs.h"

#include "common/batch_axis.h"
#include "common/tensor.h"

static const pd_port *port_at(const pd_inputs *inputs, size_t index)
{
    return &inputs->model->signature.inputs[index];
}

/* Ends a message with the inputs that the model takes. */
static bool say_expected(const pd_inputs *inputs, pd_error *err)
{
    pd_error_append(err, "; expected");
    for (size_t i = 0; i < inputs->count; i++) {
        const pd_port *port = port_at(inputs, i);

        pd_error_append(err, "%s \"%s\" (%s %s)", i ? "," : "", port->name, pd_dtype_name(port->dtype),
                        port->any_rank ? "of any shape" : pd_shape_format(&port->shape).text);
    }
    return false;
}

#define refuse(inputs, err, ...) (pd_error_set(err, PD_BAD_INPUT, __VA_ARGS__), say_expected(inputs, err), pd_false())

/* ---- Which value goes to which input ---- */

static bool assign(pd_inputs *inputs, size_t index, PyObject *value, pd_error *err)
{
    if (inputs->owners[index])
        return refuse(inputs, err, "input \"%s\" was given twice", port_at(inputs, index)->name);
    inputs->owners[index] = Py_NewRef(value);
    return true;
}

/* inputs->count if there is none. */
static size_t find_port(const pd_inputs *inputs, const char *name)
{
    size_t index = 0;

    while (index < inputs->count && strcmp(port_at(inputs, index)->name, name) != 0)
        index++;
    return index;
}

static const char *name_text(PyObject *name)
{
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);

    if (!text)
        PyErr_Clear();
    return text && strlen(text) == (size_t)size ? text : NULL;
}

static bool assign_by_name(pd_inputs *inputs, const char *name, PyObject *value, pd_error *err)
{
    if (!name)
        return refuse(inputs, err, "an input's name must be text");

    const size_t index = find_port(inputs, name);
    if (index == inputs->count)
        return refuse(inputs, err, "there is no input \"%.100s\"", name);
    return assign(inputs, index, value, err);
}

static bool assign_mapping(pd_inputs *inputs, PyObject *mapping, pd_error *err)
{
    PyObject *dict = PyDict_Check(mapping) ? Py_NewRef(mapping)
                                           : PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, mapping, NULL);
    PyObject *name, *value;
    bool ok = dict != NULL;

    for (Py_ssize_t position = 0; ok && PyDict_Next(dict, &position, &name, &value);)
        ok = assign_by_name(inputs, name_text(name), value, err);
    Py_XDECREF(dict);
    return ok;
}

/* -1 unless it is a list or tuple. */
static Py_ssize_t item_count(PyObject *value)
{
    return PyList_Check(value) ? PyList_Size(value) : PyTuple_Check(value) ? PyTuple_Size(value) : -1;
}

static PyObject *item_at(PyObject *items, Py_ssize_t index)
{
    return PyList_Check(items) ? PyList_GetItem(items, index) : PyTuple_GetItem(items, index);
}

static bool check_count(const pd_inputs *inputs, Py_ssize_t given, pd_error *err)
{
    return (size_t)given <= inputs->count || refuse(inputs, err, "%zd inputs were given", given);
}

static bool has_any(const pd_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->owners[i])
            return true;
    return false;
}

/* Keras's `x`: the first input, a mapping of inputs, or a list of them all. */
static bool assign_bundle(pd_inputs *inputs, PyObject *bundle, pd_error *err)
{
    const bool is_array = PyArray_Check(bundle);

    if (!is_array && item_count(bundle) < 0) {
        const int is_mapping = PyDict_Check(bundle) ? 1 : PyObject_IsInstance(bundle, pd_imported.mapping);
        if (is_mapping)
            return is_mapping > 0 && assign_mapping(inputs, bundle, err);
    }

    const Py_ssize_t count = !is_array && inputs->count > 1 && !has_any(inputs) ? item_count(bundle) : -1;
    if (count < 0)
        return check_count(inputs, 1, err) && assign(inputs, 0, bundle, err);
    if (!check_count(inputs, count, err))
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!assign(inputs, (size_t)i, item_at(bundle, i), err))
            return false;
    return true;
}

static bool assign_keyword(pd_inputs *inputs, const char *name, PyObject *value, pd_error *err)
{
    if (name && find_port(inputs, name) == inputs->count) {
        if (strcmp(name, "verbose") == 0 || strcmp(name, "batch_size") == 0)
            return true; /* Keras's options, which change no result */
        if (strcmp(name, "x") == 0)
            return assign_bundle(inputs, value, err);
    }
    return assign_by_name(inputs, name, value, err);
}

static bool assign_positional(pd_inputs *inputs, pd_arguments arguments, pd_error *err)
{
    if (arguments.positional == 1)
        return assign_bundle(inputs, arguments.values[0], err);
    if (!check_count(inputs, arguments.positional, err))
        return false;
    for (Py_ssize_t i = 0; i < arguments.positional; i++)
        if (!assign(inputs, (size_t)i, arguments.values[i], err))
            return false;
    return true;
}

enum { MAX_OPTION_INDEX = 64 };

PyObject *pd_take_option(pd_arguments *arguments, const char *name)
{
    const Py_ssize_t named = arguments->keywords ? PyTuple_Size(arguments->keywords) : 0;

    for (Py_ssize_t i = 0; i < named && i < MAX_OPTION_INDEX; i++) {
        if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments->keywords, i), name) == 0) {
            PyObject *value = arguments->values[arguments->positional + i];

            arguments->options |= UINT64_C(1) << i;
            return value == Py_None ? NULL : value;
        }
    }
    return NULL;
}

static bool assign_all(pd_inputs *inputs, pd_arguments arguments, pd_error *err)
{
    const Py_ssize_t named = arguments.keywords ? PyTuple_Size(arguments.keywords) : 0;

    for (Py_ssize_t i = 0; i < named; i++, arguments.options >>= 1)
        if (!(arguments.options & 1) && !assign_keyword(inputs, name_text(PyTuple_GetItem(arguments.keywords, i)),
                                                        arguments.values[arguments.positional + i], err))
            return false;
    return assign_positional(inputs, arguments, err);
}

/* ---- Shapes ---- */

static bool is_one_sample(const pd_shape *shape, const pd_port *port)
{
    if (port->any_rank)
        return shape->rank < PD_MAX_RANK;
    if (shape->rank + 1 != port->shape.rank)
        return false;
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (port->shape.dims[axis + 1] != PD_FREE && port->shape.dims[axis + 1] != shape->dims[axis])
            return false;
    return true;
}

/* Checks the shape here, since the daemon's message would count an axis that the caller never gave. */
bool pd_add_batch_axis(pd_shape *shape, const pd_port *port, pd_error *err)
{
    if (!is_one_sample(shape, port)) {
        const pd_shape expected = port->any_rank ? pd_without_first_axis(shape) : pd_without_first_axis(&port->shape);

        return pd_fail(err, PD_BAD_INPUT, "input \"%s\" has shape %s, expected %s: one sample, with no batch axis",
                       port->name, pd_shape_format(shape).text, pd_shape_format(&expected).text);
    }
    pd_add_first_axis(shape, 1);
    return true;
}

/* Keras lets a model's only input stand in a list, as in predict([x]). */
static bool is_listed_array(const pd_inputs *inputs, PyObject *value, size_t rank, size_t expected_rank)
{
    return rank == expected_rank + 1 && inputs->count == 1 && !port_at(inputs, 0)->any_rank && item_count(value) == 1 &&
           item_count(item_at(value, 0)) < 0;
}

static bool view(pd_inputs *inputs, size_t index, pd_error *err)
{
    const pd_port *port = port_at(inputs, index);
    const bool lacks_axis = inputs->extent == PD_SAMPLE && pd_has_batch_axis(port);
    PyObject *value = inputs->owners[index];
    pd_shape *shape = &inputs->tensors[index].shape;

    if (!value)
        return refuse(inputs, err, "input \"%s\" is missing", port->name);
    inputs->owners[index] = pd_array_view(value, port, &inputs->tensors[index], err);
    if (inputs->owners[index] && is_listed_array(inputs, value, shape->rank, port->shape.rank - lacks_axis))
        *shape = pd_without_first_axis(shape);
    Py_DECREF(value);
    return inputs->owners[index] && (!lacks_axis || pd_add_batch_axis(shape, port, err));
}

bool pd_inputs_gather(pd_inputs *inputs, const pd_model_info *model, pd_arguments arguments, pd_extent extent,
                      pd_error *err)
{
    inputs->model = model;
    inputs->extent = extent;
    inputs->count = model->signature.input_count;
    for (size_t i = 0; i < inputs->count; i++)
        inputs->owners[i] = NULL;

    bool ok = assign_all(inputs, arguments, err);
    for (size_t i = 0; ok && i < inputs->count; i++)
        ok = view(inputs, i, err);
    if (!ok && !PyErr_Occurred())
        pd_error_prefix(err, "model \"%s\"", model->name);
    return ok;
}
