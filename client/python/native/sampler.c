#include "client/python/native/sampler.h"

#include "client/python/native/agent.h"

/* ---- A way of drawing, with its sampler on each lane ---- */

/* Whoever refers to one also keeps its model's handle alive, and lets go of this first. */
typedef struct {
    PyObject_HEAD
    pd_pool *pool;
    PyObject *head;   /* as the caller gave it */
    PyObject *fields; /* which `sampling` points into */
    pd_sampling sampling;
    pd_per_lane samplers;
} pd_drawing;

PyTypeObject *pd_drawing_type;

static pd_drawing *drawing_new(const pd_handle *handle, PyObject *head, bool deterministic, bool seeded)
{
    pd_drawing *drawing = (pd_drawing *)PyType_GenericAlloc(pd_drawing_type, 0);

    if (!drawing)
        return NULL;
    drawing->pool = handle->pool;
    drawing->head = Py_NewRef(head);
    drawing->sampling = (pd_sampling){.deterministic = deterministic, .seeded = seeded};
    drawing->fields = pd_read_head(head, &drawing->sampling.head);
    if (!drawing->fields)
        Py_CLEAR(drawing);
    return drawing;
}

static void drawing_dealloc(pd_drawing *drawing)
{
    for (pd_lane *lane = drawing->pool->lanes; lane; lane = lane->next)
        pd_lane_discard(lane, (pd_litter){.sampler = pd_per_lane_get(&drawing->samplers, lane)});
    free(drawing->samplers.items);
    Py_XDECREF(drawing->fields);
    Py_DECREF(drawing->head);
    pd_free_object((PyObject *)drawing);
}

static PyType_Slot drawing_slots[] = {{Py_tp_dealloc, drawing_dealloc}, {0}};

PyType_Spec pd_drawing_spec = {"predictd._native._Drawing", sizeof(pd_drawing),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, .slots = drawing_slots};

static pd_sampler *sampler_on(pd_drawing *drawing, pd_model *model, pd_lane *lane, pd_error *err)
{
    pd_sampler *sampler = pd_per_lane_get(&drawing->samplers, lane);

    if (sampler || !pd_per_lane_reserve(&drawing->samplers, lane, err))
        return sampler;
    sampler = pd_sampler_open(model, &drawing->sampling, err);
    pd_lane_regain_gil(lane);
    drawing->samplers.items[lane->index] = sampler;
    return sampler;
}

static PyObject *draw(pd_call call, pd_drawing *drawing, uint64_t seed, uint64_t step, pd_arguments arguments)
{
    PyObject *result = NULL;
    pd_error err;

    call.owner = (PyObject *)drawing;
    call.mask = pd_take_option(&arguments, "mask");
    call.epsilon = pd_take_option(&arguments, "epsilon");
    call.lane = pd_pool_take(call.handle->pool, call.purpose, &err);

    pd_model *model = call.lane ? pd_handle_model(call.handle, call.lane, &err) : NULL;
    call.sampler = model ? sampler_on(drawing, model, call.lane, &err) : NULL;
    if (call.sampler) {
        if (drawing->sampling.seeded)
            pd_sampler_seek(call.sampler, seed, step);
        result = pd_call_make(&call, pd_model_describe(model), arguments, &err);
    }
    return pd_call_finish(&call, result, &err);
}

/* ---- Model.sample() ---- */

static pd_drawing *recall_drawing(pd_handle *handle, PyObject *head, bool deterministic, bool seeded)
{
    PyObject **place = &handle->drawings[deterministic][seeded];
    pd_drawing *drawing = (pd_drawing *)Py_XNewRef(*place);
    const int is_same = drawing ? PyObject_RichCompareBool(drawing->head, head, Py_EQ) : 0;

    if (is_same > 0)
        return drawing;
    Py_XDECREF((PyObject *)drawing);
    drawing = is_same == 0 ? drawing_new(handle, head, deterministic, seeded) : NULL;
    if (drawing) {
        PyObject *before = *place;

        *place = Py_NewRef((PyObject *)drawing);
        Py_XDECREF(before);
    }
    return drawing;
}

PyObject *pd_handle_sample(pd_handle *handle, pd_arguments arguments, pd_purpose purpose, pd_extent extent)
{
    PyObject *head = pd_take_option(&arguments, "head");
    PyObject *seed = pd_take_option(&arguments, "seed");
    PyObject *deterministic = pd_take_option(&arguments, "deterministic");
    const int is_deterministic = deterministic ? PyObject_IsTrue(deterministic) : false;
    pd_sampling seeding = {0};

    if (is_deterministic < 0 || (seed && !pd_parse_seed(seed, &seeding)))
        return NULL;

    pd_drawing *drawing = recall_drawing(handle, head ? head : Py_None, is_deterministic, seeding.seeded);
    if (!drawing)
        return NULL;

    PyObject *result = draw((pd_call){handle, NULL, purpose, extent}, drawing, seeding.seed, 1, arguments);
    Py_DECREF(drawing);
    return result;
}

/* ---- Sampler ---- */

typedef struct {
    PyObject_HEAD
    pd_handle *handle;
    pd_drawing *drawing;
    uint64_t seed, calls;
} pd_stream;

static PyObject *draw_next(pd_stream *stream, pd_arguments arguments, pd_purpose purpose, pd_extent extent)
{
    const uint64_t step = ++stream->calls;
    PyObject *result =
        draw((pd_call){stream->handle, NULL, purpose, extent}, stream->drawing, stream->seed, step, arguments);

    /* A call that is repeated after a failure gets the same draws, unless another thread has moved on. */
    if (!result && stream->calls == step)
        stream->calls--;
    return result;
}

PD_DEFINE_CALL(sample, draw_next, PD_TO_CALL, PD_BATCH)
PD_DEFINE_CALL(sample_one, draw_next, PD_TO_CALL, PD_SAMPLE)
PD_DEFINE_CALL(submit, draw_next, PD_TO_SUBMIT, PD_BATCH)
PD_DEFINE_CALL(submit_one, draw_next, PD_TO_SUBMIT, PD_SAMPLE)

static PyObject *count_calls(pd_stream *stream, PyObject *unused)
{
    return PyLong_FromUnsignedLongLong(stream->calls);
}

static PyObject *stream_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *handle, *head;
    int deterministic;
    pd_sampling seeding = {0};
    unsigned long long calls;

    if (!PyArg_ParseTuple(args, "O!OpO&K", pd_handle_type, &handle, &head, &deterministic, pd_parse_seed, &seeding,
                          &calls))
        return NULL;

    pd_stream *stream = (pd_stream *)PyType_GenericAlloc(type, 0);
    if (!stream)
        return NULL;
    stream->handle = (pd_handle *)Py_NewRef(handle);
    stream->seed = seeding.seed;
    stream->calls = calls;
    stream->drawing = drawing_new(stream->handle, head, deterministic, seeding.seeded);
    if (!stream->drawing)
        Py_CLEAR(stream);
    return (PyObject *)stream;
}

static void stream_dealloc(pd_stream *stream)
{
    Py_XDECREF((PyObject *)stream->drawing);
    Py_DECREF(stream->handle);
    pd_free_object((PyObject *)stream);
}

static PyMethodDef methods[] = {
    PD_CALL_METHOD(sample, PD_CHOICE_OPTIONS, "Returns actions, their log-probabilities and the other outputs."),
    PD_CALL_METHOD(sample_one, PD_CHOICE_OPTIONS, "As sample(), with no batch axis going in or coming out."),
    PD_CALL_METHOD(submit, PD_CHOICE_OPTIONS, "Starts sample(), and returns a Pending without waiting."),
    PD_CALL_METHOD(submit_one, PD_CHOICE_OPTIONS, "Starts sample_one(), and returns a Pending without waiting."),
    {"_calls", PD_METHOD(count_calls), METH_NOARGS, "How far the stream has come."},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, stream_new}, {Py_tp_dealloc, stream_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec pd_stream_spec = {"predictd._native.Sampler", sizeof(pd_stream),
                              .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
