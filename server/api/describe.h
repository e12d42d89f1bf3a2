/* Answers questions about the models and the daemon. After false, the caller answers with *err. */
#ifndef PD_DESCRIBE_H
#define PD_DESCRIBE_H

#include "api/request.h"

/* An empty name lists them all. */
bool pd_api_list_models(const pd_request *request, const char *name, pd_error *err);

bool pd_api_get_status(const pd_request *request, pd_error *err);

#endif
