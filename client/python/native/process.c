#include "client/python/native/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/spawn.h"

/* It keeps the GIL, so that no other thread forks a child that would hold the far end open. */
static PyObject *start(char *const argv[])
{
    int ends[2];
    pid_t pid = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return PyErr_SetFromErrno(PyExc_OSError);

    const int log = memfd_create("predictd-log", MFD_CLOEXEC);
    const int failure = log < 0 ? errno : pd_spawn(argv, ends[1], log, log, &pid);
    PyObject *started = failure ? NULL : Py_BuildValue("iii", pid, ends[0], log);

    close(ends[1]);
    if (started)
        return started;
    close(ends[0]);
    if (log >= 0)
        close(log);
    errno = failure;
    return failure ? PyErr_SetFromErrnoWithFilename(PyExc_OSError, argv[0]) : NULL;
}

PyObject *pd_start_process(PyObject *module, PyObject *command)
{
    const Py_ssize_t count = PyTuple_Size(command);

    if (count < 1)
        return PyErr_Format(PyExc_TypeError, "expected a tuple that starts with a program");

    char **argv = calloc((size_t)count + 1, sizeof *argv);
    if (!argv)
        return PyErr_NoMemory();

    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = PyBytes_AsStringAndSize(PyTuple_GetItem(command, i), &argv[i], NULL) == 0;

    PyObject *started = ok ? start(argv) : NULL;
    free(argv);
    return started;
}

PyObject *pd_hang_up(PyObject *module, PyObject *lifeline)
{
    const int fd = PyObject_AsFileDescriptor(lifeline);

    if (fd < 0)
        return NULL;
    return shutdown(fd, SHUT_WR) == 0 ? Py_NewRef(Py_None) : PyErr_SetFromErrno(PyExc_OSError);
}
