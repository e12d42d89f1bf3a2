/* The system calls behind _daemon.py. Importing `socket` and `subprocess` takes as long as the daemon's whole start. */
#ifndef PD_PYTHON_PROCESS_H
#define PD_PYTHON_PROCESS_H

#include "client/python/native/python.h"

/* Takes a tuple of bytes. Returns the child's pid, our end of the socket that is its standard input, and its log. */
PyObject *pd_start_process(PyObject *module, PyObject *command);

/* Takes that socket. Unlike a close(), it also counts for the copies that forked children hold. */
PyObject *pd_hang_up(PyObject *module, PyObject *lifeline);

#endif
