/* Turns a Predict into a job, and the job's end into its reply.
 *
 * True means that the request will be answered; after false, the caller answers with *err. */
#ifndef PD_PREDICT_H
#define PD_PREDICT_H

#include "api/form.h"

bool pd_api_predict(const pd_request *request, const Pd__Wire__Predict *predict, pd_error *err);

/* For a request whose form is known. */
bool pd_api_predict_as(const pd_request *request, pd_form *form, pd_error *err);

/* Whether the worker has memory for a request of `size` bytes, which has `held` already. */
bool pd_api_has_room(const pd_api *api, size_t size, size_t held, pd_error *err);

#endif
