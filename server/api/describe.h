/* Answers questions about the models and the daemon. After false, the caller answers with *err. */
#ifndef PD_DESCRIBE_H
#define PD_DESCRIBE_H

#include "api/request.h"

bool pd_api_list_models(const pd_request *request, const Pd__Wire__ListModels *message, pd_error *err);

bool pd_api_get_status(const pd_request *request, pd_error *err);

#endif
