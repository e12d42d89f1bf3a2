/* The C APIs of Python and NumPy, and what the extension's files share. Include it first.
 *
 * As is usual in Python, a function that fails sets an exception and returns NULL or false. */
#ifndef PD_PYTHON_H
#define PD_PYTHON_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL pd_numpy_api
#ifndef PD_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "client/c/predictd.h"
#include "common/error.h"

/* For method tables, whose one field holds functions of several signatures. */
#define PD_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* What the extension takes from modules written in Python. */
typedef struct {
    PyObject *make_error, *to_array, *pack_head, *mapping;
} pd_imports;

extern pd_imports pd_imported;

/* Raises the predictd.Error for err->code. An exception that is already set, as by a signal handler, stands. */
__attribute__((cold)) void pd_raise(const pd_error *err);

/* The end of every tp_dealloc. */
void pd_free_object(PyObject *object);

/* None is 0, for no limit; a number of seconds is at least 1 microsecond. For the "O&" format. */
int pd_parse_timeout(PyObject *seconds, void *timeout_us);

#endif
