/* All that follows from a Predict's bytes: its plan, where its tensors lie, and
 * its reply's packed body. A simulator sends the same bytes at every step, so
 * each worker remembers its recent forms and skips parsing and checking. */
#ifndef PD_FORM_H
#define PD_FORM_H

#include "api/inputs.h"
#include "api/request.h"

/* A block from the pool. Never changes. */
struct pd_form {
    pd_span request, reply;
    uint64_t generation; /* of the desks; `station` is good while that lasts */
    pd_station *station;
    size_t samples, input_size, output_size;
    uint64_t timeout_ns; /* 0 for none */
    bool is_timed, is_seeded, is_step;
    size_t rows, state_size; /* of an episode */
    uint64_t state_layout, question;
    pd_route routes[];
};

/* A hash of what a Predict asks, whatever its deadline. */
uint64_t pd_predict_hash_question(const Pd__Wire__Predict *predict);

/* Both return a form that the worker's table owns. To keep it past the next call, retain it. */
pd_form *pd_form_find(pd_session *session, pd_span body);
pd_form *pd_form_make(const pd_request *request, const Pd__Wire__Predict *predict, pd_inputs *inputs,
                      pd_station *station, size_t samples, pd_error *err);

#endif
