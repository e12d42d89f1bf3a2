/* Finds what a request's method and path ask for. */
#ifndef PD_HTTP_ROUTE_H
#define PD_HTTP_ROUTE_H

#include "api/session.h"
#include "http/head.h"

typedef struct {
    pd_api *api;
    const pd_desk *desk; /* of the model that the path names; good until the loop runs */
    uint64_t version;    /* that the path names, or 0 */
} pd_http_target;

/* Whether anyone may ask for it. */
bool pd_http_path_is_open(const char *path);

/* Whether it is answered even past max_connections. */
bool pd_http_path_is_vital(const char *path);

/* True for an inference, which the caller then makes. Otherwise the response is complete. */
bool pd_http_route(const char *method, const char *path, pd_http_target *target, pd_http_response *response);

/* A version of 0 stands for any. */
bool pd_http_check_version(const pd_desk *desk, uint64_t version, pd_error *err);

#endif
