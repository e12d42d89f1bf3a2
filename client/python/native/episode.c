#include "client/python/native/episode.h"

#include "client/python/native/agent.h"
#include "client/python/native/call.h"
#include "common/tensor.h"

typedef struct {
    PyObject_HEAD
    pd_handle *handle;
    PyObject *head_fields, *state_fields; /* which the next three point into */
    pd_episode_options options;
    pd_sampling sampling;
    pd_state_pairs state;

    /* NULL before the first step. */
    pd_lane *lane;
    pd_episode *episode;
    unsigned fork_depth;

    bool is_copy; /* of an episode that had begun elsewhere, and not yet reset */
    bool is_closed;
    pd_receipts receipts;
} pd_stepper;

/* ---- The lane ---- */

static void leave_lane(pd_stepper *stepper)
{
    if (stepper->lane) {
        pd_lane_discard(stepper->lane, (pd_litter){.episode = stepper->episode});
        stepper->lane->episodes--;
    }
    stepper->lane = NULL;
    stepper->episode = NULL;
}

/* In a forked child, the lane may be held for ever by a thread that is gone. */
static void notice_fork(pd_stepper *stepper)
{
    if (stepper->lane && stepper->fork_depth != pd_fork_depth) {
        leave_lane(stepper);
        stepper->is_copy = true;
    }
}

static bool check_usable(pd_stepper *stepper, pd_error *err)
{
    notice_fork(stepper);
    if (stepper->is_closed)
        return pd_fail(err, PD_BAD_EPISODE, "the episode has been closed");
    if (stepper->is_copy)
        return pd_fail(err, PD_BAD_EPISODE,
                       "the episode's state stayed with the one that it was forked or pickled from; "
                       "call reset() to start afresh");
    return true;
}

static bool begin_on(pd_stepper *stepper, pd_lane *lane, pd_error *err)
{
    pd_model *model = pd_handle_model(stepper->handle, lane, err);
    pd_episode *episode = model ? pd_episode_open(model, &stepper->options, err) : NULL;

    pd_lane_regain_gil(lane);
    if (!episode)
        return false;
    if (stepper->lane || stepper->is_closed) {
        pd_episode_close(episode);
        return pd_fail(err, PD_BAD_EPISODE, "another thread began or closed the episode during its first step");
    }
    stepper->lane = lane;
    stepper->episode = episode;
    stepper->fork_depth = pd_fork_depth;
    lane->episodes++;
    lane->keeper = lane->thread;
    return true;
}

/* Sets *held to the lane if it took one, even on failure. */
static bool take_lane(pd_stepper *stepper, pd_lane **held, pd_error *err)
{
    if (!check_usable(stepper, err))
        return false;

    pd_lane *lane = stepper->lane;
    if (!lane) {
        *held = pd_pool_take(stepper->handle->pool, PD_TO_BEGIN, err);
        return *held && begin_on(stepper, *held, err);
    }
    if (!pd_lane_await(lane, lane->timeout_us, err))
        return false;
    *held = lane;
    return check_usable(stepper, err); /* another thread may have closed it meanwhile */
}

/* ---- Steps ---- */

static bool is_state(const pd_stepper *stepper, const pd_port *input)
{
    for (size_t i = 0; i < stepper->state.count; i++)
        if (strcmp(stepper->state.pairs[i].input, input->name) == 0)
            return true;
    return false;
}

static PyObject *call_without_state(pd_stepper *stepper, const pd_call *call, pd_model_info model,
                                    pd_arguments arguments, pd_error *err)
{
    pd_port ports[PD_MAX_PORTS];
    size_t count = 0;

    for (size_t i = 0; i < model.signature.input_count; i++)
        if (!is_state(stepper, &model.signature.inputs[i]))
            ports[count++] = model.signature.inputs[i];
    model.signature.inputs = ports;
    model.signature.input_count = count;
    return pd_call_make(call, &model, arguments, err);
}

static PyObject *advance(pd_stepper *stepper, pd_arguments arguments, pd_purpose purpose, pd_extent extent)
{
    pd_call call = {stepper->handle, NULL, purpose, extent, .owner = (PyObject *)stepper, &stepper->receipts};
    PyObject *result = NULL;
    pd_error err;

    if (stepper->options.sampling) {
        call.mask = pd_take_option(&arguments, "mask");
        call.epsilon = pd_take_option(&arguments, "epsilon");
    }
    if (take_lane(stepper, &call.lane, &err)) {
        call.episode = stepper->episode;

        const pd_model *model = pd_handle_model(call.handle, call.lane, &err);
        result = model ? call_without_state(stepper, &call, *pd_model_describe(model), arguments, &err) : NULL;
    }
    return pd_call_finish(&call, result, &err);
}

PD_DEFINE_CALL(step, advance, PD_TO_CALL, PD_BATCH)
PD_DEFINE_CALL(step_one, advance, PD_TO_CALL, PD_SAMPLE)
PD_DEFINE_CALL(submit, advance, PD_TO_SUBMIT, PD_BATCH)
PD_DEFINE_CALL(submit_one, advance, PD_TO_SUBMIT, PD_SAMPLE)

/* ---- Resets ---- */

static bool reset_rows(pd_stepper *stepper, const bool rows[], pd_error *err)
{
    pd_lane *lane = NULL;

    notice_fork(stepper);
    if (!rows)
        stepper->is_copy = false;
    if (!stepper->lane)
        return check_usable(stepper, err);

    const bool ok = take_lane(stepper, &lane, err);
    if (ok)
        pd_episode_reset(stepper->episode, rows);
    if (lane)
        pd_lane_release(lane);
    return ok;
}

/* Numbers are refused, since [0, 1] could be flags or indices. */
static bool reset_flagged(pd_stepper *stepper, PyObject *flags, pd_error *err)
{
    pd_tensor view;
    PyObject *array = pd_array_view(flags, &(pd_port){.name = "rows", .dtype = PD_BOOL}, &view, err);

    if (!array)
        return false;

    const bool ok = view.dtype == PD_BOOL && pd_shape_count(&view.shape) == stepper->options.rows
                        ? reset_rows(stepper, view.data, err)
                        : pd_fail(err, PD_BAD_INPUT, "reset() got %s %s, expected bool [%zu]: true for a row to reset",
                                  pd_dtype_name(view.dtype), pd_shape_format(&view.shape).text, stepper->options.rows);
    Py_DECREF(array);
    return ok;
}

static PyObject *reset(pd_stepper *stepper, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"rows", NULL};
    PyObject *flags = Py_None;
    pd_error err;

    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:reset", names, &flags))
        return NULL;
    if (flags == Py_None ? reset_rows(stepper, NULL, &err) : reset_flagged(stepper, flags, &err))
        Py_RETURN_NONE;
    pd_pool_raise(stepper->handle->pool, &err);
    return NULL;
}

/* ---- The object ---- */

static PyObject *stepper_close(pd_stepper *stepper, PyObject *unused)
{
    stepper->is_closed = true;
    leave_lane(stepper);
    Py_RETURN_NONE;
}

static PyObject *progress(pd_stepper *stepper, PyObject *unused)
{
    const bool has_begun = stepper->lane || stepper->is_copy || stepper->is_closed;

    return Py_BuildValue("NKO", PyBool_FromLong(has_begun), stepper->receipts.count,
                         stepper->receipts.latest ? stepper->receipts.latest : Py_None);
}

static bool configure(pd_stepper *stepper, PyObject *args)
{
    PyObject *handle, *state, *head;
    Py_ssize_t rows;
    int samples, deterministic, is_copy;

    if (!PyArg_ParseTuple(args, "O!nOpOpO&p", pd_handle_type, &handle, &rows, &state, &samples, &head, &deterministic,
                          pd_parse_seed, &stepper->sampling, &is_copy) ||
        !pd_parse_state(state, &stepper->state))
        return false;
    stepper->handle = (pd_handle *)Py_NewRef(handle);
    stepper->state_fields = Py_NewRef(state);
    stepper->head_fields = pd_read_head(head, &stepper->sampling.head);
    stepper->sampling.deterministic = deterministic;
    stepper->options = (pd_episode_options){(size_t)rows, stepper->state.pairs, stepper->state.count,
                                            samples ? &stepper->sampling : NULL};
    stepper->is_copy = is_copy;
    return stepper->head_fields != NULL;
}

static PyObject *stepper_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *stepper = PyType_GenericAlloc(type, 0);

    if (stepper && !configure((pd_stepper *)stepper, args))
        Py_CLEAR(stepper);
    return stepper;
}

static void stepper_dealloc(pd_stepper *stepper)
{
    leave_lane(stepper);
    Py_XDECREF(stepper->receipts.latest);
    Py_XDECREF(stepper->head_fields);
    Py_XDECREF(stepper->state_fields);
    Py_XDECREF((PyObject *)stepper->handle);
    pd_free_object((PyObject *)stepper);
}

static PyMethodDef methods[] = {
    PD_CALL_METHOD(step, PD_CHOICE_OPTIONS, "Advances the state. The inputs and outputs leave it out."),
    PD_CALL_METHOD(step_one, PD_CHOICE_OPTIONS, "As step(), with no batch axis going in or coming out."),
    PD_CALL_METHOD(submit, PD_CHOICE_OPTIONS, "Starts step(). Collect the Pending before the next step."),
    PD_CALL_METHOD(submit_one, PD_CHOICE_OPTIONS, "Starts step_one(). Collect the Pending before the next step."),
    {"reset", PD_METHOD(reset), METH_VARARGS | METH_KEYWORDS,
     "reset($self, /, rows=None)\n--\n\nZeroes the state of every row, or of those that are true in `rows`."},
    {"close", PD_METHOD(stepper_close), METH_NOARGS, "close($self, /)\n--\n\nFrees the state."},
    {"_progress", PD_METHOD(progress), METH_NOARGS, "Whether it has begun, the replies so far, and the latest."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, stepper_new}, {Py_tp_dealloc, stepper_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec pd_stepper_spec = {"predictd._native.Episode", sizeof(pd_stepper),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
