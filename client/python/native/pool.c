#include "client/python/native/pool.h"

#include "client/python/native/describe.h"
#include "client/python/native/publish.h"
#include "proto/wait.h"

PyTypeObject *pd_pool_type;

/* A lane with tickets is kept free for collecting them; only their submitter adds to it.
 * Likewise one with episodes, whose steps can go nowhere else. */
static bool suits(const pd_lane *lane, pd_purpose purpose)
{
    if (lane->is_held)
        return false;
    if (lane->episodes > 0)
        return purpose == PD_TO_BEGIN && pthread_equal(lane->keeper, pthread_self());
    return lane->tickets == 0 || (purpose == PD_TO_SUBMIT && pthread_equal(lane->submitter, pthread_self()));
}

static pd_lane *find_or_add(pd_pool *pool, pd_purpose purpose)
{
    pd_lane **link = &pool->lanes;
    size_t index = 0;

    for (; *link; link = &(*link)->next, index++)
        if (suits(*link, purpose))
            return *link;
    *link = pd_lane_new(index);
    return *link;
}

static bool connect_lane(pd_pool *pool, pd_lane *lane, pd_error *err)
{
    if (!pd_lane_connect(lane, pool->resolved ? pool->resolved : pool->address, pool->options, err))
        return false;
    if (!pool->resolved)
        pool->resolved = strdup(pd_client_address(lane->client));
    return true;
}

pd_lane *pd_pool_take(pd_pool *pool, pd_purpose purpose, pd_error *err)
{
    if (pool->is_closed) {
        pd_fail_closed(err);
        return NULL;
    }

    pd_lane *lane = find_or_add(pool, purpose);
    if (!lane) {
        pd_fail_memory(err);
        return NULL;
    }
    pd_lane_hold(lane);
    if (lane->client || connect_lane(pool, lane, err))
        return lane;
    pd_lane_release(lane);
    return NULL;
}

static int parse_wait(PyObject *name, void *mode)
{
    pd_error err;

    for (int i = 0; pd_wait_mode_names[i]; i++) {
        if (PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, pd_wait_mode_names[i]) == 0) {
            *(pd_wait_mode *)mode = (pd_wait_mode)i;
            return true;
        }
    }
    pd_error_set(&err, PD_BAD_SETTING, "wait must be \"auto\", \"poll\" or \"sleep\"");
    pd_raise(&err);
    return false;
}

static PyObject *pool_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    pd_options options = {0};
    const char *address, *token_file;

    if (!PyArg_ParseTuple(args, "yO&O&zy", &address, pd_parse_timeout, &options.timeout_us, parse_wait, &options.wait,
                          &options.token, &token_file))
        return NULL;

    pd_pool *pool = (pd_pool *)PyType_GenericAlloc(type, 0);
    if (!pool)
        return NULL;
    pool->arguments = Py_NewRef(args);
    pool->address = *address ? address : NULL;
    pool->options = options;
    pool->options.token_file = *token_file ? token_file : NULL;
    return (PyObject *)pool;
}

static void pool_dealloc(pd_pool *pool)
{
    for (pd_lane *lane = pool->lanes, *next; lane; lane = next) {
        next = lane->next;
        pd_lane_free(lane);
    }
    Py_XDECREF(pool->arguments);
    free(pool->resolved);
    pd_free_object((PyObject *)pool);
}

static PyObject *pool_close(pd_pool *pool, PyObject *unused)
{
    pool->is_closed = true;
    for (pd_lane *lane = pool->lanes; lane; lane = lane->next)
        pd_lane_close(lane);
    Py_RETURN_NONE;
}

typedef PyObject *question(pd_lane *lane, PyObject *args, pd_error *err);

static PyObject *ask(pd_pool *pool, question *answer, PyObject *args)
{
    pd_error err;
    pd_lane *lane = pd_pool_take(pool, PD_TO_CALL, &err);
    PyObject *result = lane ? answer(lane, args, &err) : NULL;

    if (lane)
        pd_lane_release(lane);
    if (!result)
        pd_pool_raise(pool, &err);
    return result;
}

void pd_pool_raise(const pd_pool *pool, pd_error *err)
{
    if (pool->is_closed)
        pd_fail_closed(err);
    pd_raise(err);
}

static PyObject *read_address(pd_lane *lane, PyObject *unused, pd_error *err)
{
    return PyUnicode_DecodeFSDefault(pd_client_address(lane->client));
}

static PyObject *read_models(pd_lane *lane, PyObject *unused, pd_error *err)
{
    const pd_model_list *list = pd_list_models(lane->client, err);

    pd_lane_regain_gil(lane);
    return list ? pd_describe_models(list) : NULL;
}

static PyObject *read_status(pd_lane *lane, PyObject *unused, pd_error *err)
{
    const pd_status *status = pd_get_status(lane->client, err);

    pd_lane_regain_gil(lane);
    return status ? pd_describe_status(status) : NULL;
}

static PyObject *unload(pd_lane *lane, PyObject *args, pd_error *err)
{
    const char *name;
    const bool ok = PyArg_ParseTuple(args, "s", &name) && pd_unload(lane->client, name, err);

    pd_lane_regain_gil(lane);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *pool_resolve(pd_pool *pool, PyObject *unused)
{
    return ask(pool, read_address, NULL);
}

static PyObject *pool_models(pd_pool *pool, PyObject *unused)
{
    return ask(pool, read_models, NULL);
}

static PyObject *pool_status(pd_pool *pool, PyObject *unused)
{
    return ask(pool, read_status, NULL);
}

static PyObject *pool_publish(pd_pool *pool, PyObject *args)
{
    return ask(pool, pd_publish_on, args);
}

static PyObject *pool_unload(pd_pool *pool, PyObject *args)
{
    return ask(pool, unload, args);
}

static PyMethodDef methods[] = {
    {"resolve", PD_METHOD(pool_resolve), METH_NOARGS, "Connects, and returns the full address."},
    {"models", PD_METHOD(pool_models), METH_NOARGS, "Describes every model."},
    {"status", PD_METHOD(pool_status), METH_NOARGS, "Describes the daemon."},
    {"publish", PD_METHOD(pool_publish), METH_VARARGS, "Sends an update."},
    {"unload", PD_METHOD(pool_unload), METH_VARARGS, "Removes a model."},
    {"close", PD_METHOD(pool_close), METH_NOARGS, "Ends every connection, and fails the calls that wait on them."},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, pool_new}, {Py_tp_dealloc, pool_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec pd_pool_spec = {"predictd._native.Pool", sizeof(pd_pool), .flags = Py_TPFLAGS_DEFAULT, .slots = slots};
