/* predictd._native: the part of the Python package that lies on a request's path. */
#define PD_IMPORTS_NUMPY
#include "client/python/native/python.h"

#include "client/python/native/arrays.h"
#include "client/python/native/episode.h"
#include "client/python/native/model.h"
#include "client/python/native/pending.h"
#include "client/python/native/pool.h"
#include "client/python/native/process.h"
#include "client/python/native/publish.h"
#include "client/python/native/sampler.h"
#include "common/util.h"
#include "proto/address.h"

pd_imports pd_imported;

void pd_raise(const pd_error *err)
{
    if (PyErr_Occurred())
        return;

    PyObject *error = PyObject_CallFunction(pd_imported.make_error, "iy", (int)err->code, err->message);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

void pd_free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);

    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

int pd_parse_timeout(PyObject *seconds, void *timeout_us)
{
    static const double forever_us = 1e15; /* 31 years */
    uint64_t *result = timeout_us;
    pd_error err;

    *result = 0;
    if (seconds == Py_None)
        return true;

    double microseconds = PyFloat_AsDouble(seconds) * 1e6;
    if (!(microseconds >= 0)) {
        PyErr_Clear();
        pd_error_set(&err, PD_BAD_SETTING, "the timeout must be None or a number of seconds, 0 or more");
        pd_raise(&err);
        return false;
    }
    if (microseconds < forever_us)
        *result = (uint64_t)PD_MAX(microseconds, 1);
    return true;
}

static PyObject *default_socket(PyObject *module, PyObject *unused)
{
    pd_address address;
    pd_error err;

    if (pd_address_default(&address, &err))
        return PyUnicode_DecodeFSDefault(address.local.sun_path);
    pd_raise(&err);
    return NULL;
}

static bool import_from(const char *module_name, const char *name, PyObject **found)
{
    PyObject *module = PyImport_ImportModule(module_name);

    *found = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *found != NULL;
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

static bool fill(PyObject *module)
{
    static PyTypeObject *stream_type, *stepper_type;

    pd_arrays_init();
    return import_from("predictd._errors", "make_error", &pd_imported.make_error) &&
           import_from("predictd._convert", "to_array", &pd_imported.to_array) &&
           import_from("predictd._agent", "pack_head", &pd_imported.pack_head) &&
           import_from("collections.abc", "Mapping", &pd_imported.mapping) && pd_lanes_init() &&
           add_type(module, &pd_pool_spec, &pd_pool_type) && add_type(module, &pd_handle_spec, &pd_handle_type) &&
           add_type(module, &pd_pending_spec, &pd_pending_type) &&
           add_type(module, &pd_drawing_spec, &pd_drawing_type) && add_type(module, &pd_stream_spec, &stream_type) &&
           add_type(module, &pd_stepper_spec, &stepper_type) &&
           PyModule_AddStringConstant(module, "version", pd_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"default_socket", default_socket, METH_NOARGS, "The default socket's path, in this user's private folder."},
        {"start_process", pd_start_process, METH_O, "Returns its pid, its lifeline and its log."},
        {"read_whole_model", pd_read_whole_model, METH_O,
         "A model's file, unless it must be imported to be published."},
        {"hang_up", pd_hang_up, METH_O, "Tells a process to end, through its lifeline."},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "predictd._native", .m_size = -1, .m_methods = functions};

    import_array();

    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
