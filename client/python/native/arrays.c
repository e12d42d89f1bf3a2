#include "client/python/native/arrays.h"

#include "common/tensor.h"
#include "common/util.h"

/* NumPy names C's types, so two of its numbers may mean one of ours. */
static const pd_dtype dtypes[] = {
    [NPY_BOOL] = PD_BOOL,     [NPY_INT8] = PD_INT8,      [NPY_UINT8] = PD_UINT8,      [NPY_INT16] = PD_INT16,
    [NPY_UINT16] = PD_UINT16, [NPY_INT32] = PD_INT32,    [NPY_UINT32] = PD_UINT32,    [NPY_LONG] = PD_INT64,
    [NPY_ULONG] = PD_UINT64,  [NPY_LONGLONG] = PD_INT64, [NPY_ULONGLONG] = PD_UINT64, [NPY_HALF] = PD_FLOAT16,
    [NPY_FLOAT] = PD_FLOAT32, [NPY_DOUBLE] = PD_FLOAT64,
};

_Static_assert(sizeof(long) == sizeof(int64_t), "NPY_LONG must have 64 bits");

static PyArray_Descr *descriptors[PD_UINT64 + 1];

void pd_arrays_init(void)
{
    for (size_t number = 0; number < PD_COUNT(dtypes); number++)
        if (dtypes[number] && !descriptors[dtypes[number]])
            descriptors[dtypes[number]] = PyArray_DescrFromType((int)number);
}

/* 0 for a type that the protocol lacks. */
static pd_dtype dtype_of(PyObject *array)
{
    const size_t number = (size_t)PyArray_TYPE((PyArrayObject *)array);

    return number < PD_COUNT(dtypes) ? dtypes[number] : 0;
}

/* NumPy alone can make an array of these. */
static bool is_plain(PyObject *value)
{
    return PyList_CheckExact(value) || PyTuple_CheckExact(value) || PyFloat_CheckExact(value) ||
           PyLong_CheckExact(value);
}

/* An array of one of our types, in any layout. */
static PyObject *as_array(PyObject *value, const pd_port *port)
{
    if (PyArray_Check(value) && dtype_of(value))
        return Py_NewRef(value);
    if (is_plain(value)) {
        PyObject *array = PyArray_FromAny(value, NULL, 0, 0, 0, NULL);

        if (array && dtype_of(array))
            return array;
        if (!array && !PyErr_ExceptionMatches(PyExc_Exception))
            return NULL;
        PyErr_Clear();
        Py_XDECREF(array);
    }
    return PyObject_CallFunction(pd_imported.to_array, "Oss", value, port->name, pd_dtype_name(port->dtype));
}

/* Takes over `array`. */
static PyArrayObject *make_row_major(PyArrayObject *array)
{
    if (PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array))
        return array;

    PyObject *copy = PyArray_FromArray(array, PyArray_DescrFromType(PyArray_TYPE(array)),
                                       NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ENSUREARRAY);
    Py_DECREF(array);
    return (PyArrayObject *)copy;
}

PyObject *pd_array_view(PyObject *value, const pd_port *port, pd_tensor *view, pd_error *err)
{
    PyArrayObject *array = (PyArrayObject *)as_array(value, port);

    if (!array || !(array = make_row_major(array)))
        return NULL;
    if (PyArray_NDIM(array) > PD_MAX_RANK) {
        pd_error_set(err, PD_BAD_INPUT, "input \"%s\" has %d dimensions, and the limit is %d", port->name,
                     PyArray_NDIM(array), PD_MAX_RANK);
        Py_DECREF(array);
        return NULL;
    }
    *view = (pd_tensor){dtype_of((PyObject *)array), {.rank = (size_t)PyArray_NDIM(array)}, PyArray_DATA(array)};
    for (size_t axis = 0; axis < view->shape.rank; axis++)
        view->shape.dims[axis] = PyArray_DIM(array, (int)axis);
    return (PyObject *)array;
}

static PyObject *copy_tensor(const pd_tensor *tensor, pd_extent extent)
{
    const pd_shape *shape = &tensor->shape;
    const bool drops_axis = extent == PD_SAMPLE && shape->rank > 0 && shape->dims[0] == 1;
    PyArray_Descr *descriptor = (PyArray_Descr *)Py_NewRef((PyObject *)descriptors[tensor->dtype]);
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, descriptor, (int)shape->rank - drops_axis,
                                           shape->dims + drops_axis, NULL, NULL, 0, NULL);
    const size_t size = pd_tensor_bytes(tensor);

    if (array && size > 0)
        memcpy(PyArray_DATA((PyArrayObject *)array), tensor->data, size);
    return array;
}

PyObject *pd_arrays_from_result(const pd_result *result, pd_extent extent)
{
    if (result->output_count == 1)
        return copy_tensor(result->outputs, extent);

    PyObject *tuple = PyTuple_New((Py_ssize_t)result->output_count);
    for (size_t i = 0; tuple && i < result->output_count; i++) {
        PyObject *array = copy_tensor(&result->outputs[i], extent);
        if (!array || PyTuple_SetItem(tuple, (Py_ssize_t)i, array) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}
