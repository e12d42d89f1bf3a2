#include "client/python/native/pending.h"

typedef struct {
    PyObject_HEAD
    pd_call call;     /* with references to its owner and its handle, which keeps the lane alive */
    pd_ticket ticket; /* 0 once it is used up */
    unsigned fork_depth;
    PyObject *outputs;
    pd_error *failure; /* not an exception, whose traceback could lead back here */
} pd_pending;

PyTypeObject *pd_pending_type;

PyObject *pd_pending_new(const pd_call *call, pd_ticket ticket)
{
    pd_lane *lane = call->lane;
    pd_pending *pending = PyObject_New(pd_pending, pd_pending_type);

    if (!pending) {
        pd_forget(lane->client, ticket);
        return NULL;
    }
    *pending = (pd_pending){pending->ob_base, *call, ticket, pd_fork_depth};
    Py_INCREF((PyObject *)call->handle);
    Py_XINCREF(call->owner);
    lane->tickets++;
    lane->submitter = lane->thread;
    return (PyObject *)pending;
}

static void use_up_ticket(pd_pending *pending)
{
    pending->ticket = 0;
    pending->call.lane->tickets--;
}

static void pending_dealloc(pd_pending *pending)
{
    if (pending->ticket) {
        pd_lane_discard(pending->call.lane, (pd_litter){.ticket = pending->ticket});
        use_up_ticket(pending);
    }
    Py_XDECREF(pending->outputs);
    free(pending->failure);
    Py_XDECREF(pending->call.owner);
    Py_DECREF(pending->call.handle);
    pd_free_object((PyObject *)pending);
}

static void keep_failure(pd_pending *pending, const pd_error *err)
{
    pending->failure = malloc(sizeof *err);
    if (pending->failure)
        *pending->failure = *err;
    use_up_ticket(pending);
}

/* The caller holds the lane. False if the reply is still to come. */
static bool collect(pd_pending *pending, uint64_t timeout_us, pd_error *err)
{
    pd_lane *lane = pending->call.lane;

    pd_model_adopt(pd_handle_opened(pending->call.handle, lane), &pending->call.handle->identity);
    pd_set_timeout(lane->client, timeout_us);
    const pd_result *result = pd_collect(lane->client, pending->ticket, err);
    pd_set_timeout(lane->client, lane->timeout_us);
    pd_lane_regain_gil(lane);
    if (result) {
        pending->outputs = pd_call_receive(&pending->call, result);
        use_up_ticket(pending);
    } else if (!pd_is_outstanding(lane->client, pending->ticket)) {
        keep_failure(pending, err);
    }
    return !pending->ticket;
}

static bool is_inherited(const pd_pending *pending)
{
    return pending->fork_depth != pd_fork_depth;
}

static bool settle(pd_pending *pending, uint64_t timeout_us, pd_error *err)
{
    if (is_inherited(pending))
        return pd_fail(err, PD_UNAVAILABLE, "the request was submitted before fork(), so its reply goes to the parent");
    if (!pd_lane_await(pending->call.lane, timeout_us, err))
        return false;

    /* Another thread may have collected it meanwhile. */
    const bool is_settled = !pending->ticket || collect(pending, timeout_us, err);
    pd_lane_release(pending->call.lane);
    return is_settled;
}

static bool parse_arguments(PyObject *const *values, Py_ssize_t positional, PyObject *keywords, uint64_t *timeout_us)
{
    const Py_ssize_t count = positional + (keywords ? PyTuple_Size(keywords) : 0);

    if (count > 1 ||
        (count > positional && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "timeout") != 0)) {
        PyErr_SetString(PyExc_TypeError, "result() takes one optional argument, timeout");
        return false;
    }
    return count == 0 || values[0] == Py_None || pd_parse_timeout(values[0], timeout_us);
}

static PyObject *result(pd_pending *pending, PyObject *const *values, Py_ssize_t positional, PyObject *keywords)
{
    uint64_t timeout_us = pending->call.lane->timeout_us;
    pd_error err;

    if (!parse_arguments(values, positional, keywords, &timeout_us))
        return NULL;
    if (pending->ticket && !settle(pending, timeout_us, &err))
        pd_pool_raise(pending->call.handle->pool, &err);
    else if (pending->failure)
        pd_raise(pending->failure);
    else
        return pending->outputs ? Py_NewRef(pending->outputs) : PyErr_NoMemory();
    return NULL;
}

static PyObject *done(pd_pending *pending, PyObject *unused)
{
    pd_lane *lane = pending->call.lane;

    if (!pending->ticket || lane->is_closed || is_inherited(pending))
        Py_RETURN_TRUE;
    return PyBool_FromLong(!lane->is_held && pd_is_ready(lane->client, pending->ticket));
}

static PyMethodDef methods[] = {
    {"result", PD_METHOD(result), METH_FASTCALL | METH_KEYWORDS,
     "result($self, /, timeout=None)\n--\n\n"
     "Waits for the outputs. After Ctrl-C or a timeout, in seconds, it may be called again."},
    {"done", PD_METHOD(done), METH_NOARGS,
     "done($self, /)\n--\n\nWhether result() would end at once, unless a restart has it send the request again."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A submitted request. Dropping it drops the reply."},
    {Py_tp_dealloc, pending_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec pd_pending_spec = {"predictd.Pending", sizeof(pd_pending),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, .slots = slots};
