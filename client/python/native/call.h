/* One request, from a Python call's arguments to its arrays or its Pending. Models, samplers and episodes share it. */
#ifndef PD_CALL_H
#define PD_CALL_H

#include "client/python/native/inputs.h"
#include "client/python/native/model.h"

/* What an episode has received. It outlives the episode's Pending objects. */
typedef struct {
    uint64_t count;
    PyObject *latest;
} pd_receipts;

typedef struct {
    pd_handle *handle;
    pd_lane *lane; /* which the caller holds */
    pd_purpose purpose;
    pd_extent extent;

    /* With neither of these, it is a plain prediction. */
    pd_sampler *sampler;
    pd_episode *episode;

    PyObject *owner;       /* of the sampler or episode */
    pd_receipts *receipts; /* or NULL */
    PyObject *mask, *epsilon;
} pd_call;

/* Failure either fills in *err or sets an exception. `model` lists the inputs that the call takes. */
PyObject *pd_call_make(const pd_call *call, const pd_model_info *model, pd_arguments arguments, pd_error *err);

/* Takes note of a reply, and returns its arrays. */
PyObject *pd_call_receive(const pd_call *call, const pd_result *result);

/* Gives up the lane, if one was taken, and raises *err if there is no result. */
PyObject *pd_call_finish(const pd_call *call, PyObject *result, pd_error *err);

/* Defines a method that passes its arguments, a purpose and an extent on to `function`. */
#define PD_DEFINE_CALL(name, function, purpose, extent)                                                       \
    static PyObject *name(PyObject *self, PyObject *const *values, Py_ssize_t positional, PyObject *keywords) \
    {                                                                                                         \
        return function((void *)self, (pd_arguments){values, positional, keywords}, purpose, extent);         \
    }

/* Its row in a method table. `options` lists its own keywords, each followed by a comma. */
#define PD_CALL_METHOD(name, options, help)                              \
    {                                                                    \
        (#name), PD_METHOD(name), METH_FASTCALL | METH_KEYWORDS,         \
            #name "($self, /, *inputs, " options "**named)\n--\n\n" help \
    }

#define PD_CHOICE_OPTIONS "mask=None, epsilon=0.0, "

#endif
