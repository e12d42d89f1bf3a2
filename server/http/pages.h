/* The responses that need no computing: health, metadata and metrics. Each writes the response's body. */
#ifndef PD_HTTP_PAGES_H
#define PD_HTTP_PAGES_H

#include "http/route.h"

bool pd_page_live(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_ready(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_server(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_index(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_metrics(const pd_http_target *target, pd_http_response *response, pd_error *err);

/* These need the target's desk. */
bool pd_page_model(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_model_ready(const pd_http_target *target, pd_http_response *response, pd_error *err);
bool pd_page_config(const pd_http_target *target, pd_http_response *response, pd_error *err);

#endif
