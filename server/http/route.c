#include "http/route.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"
#include "http/pages.h"

#define HEALTH "/v2/health/"
#define MODELS "/v2/models/"
#define VERSIONS "/versions/"
#define READING "GET, HEAD"
#define POSTING "POST"

typedef struct {
    const char *path;
    const char *methods;
    bool (*write)(const pd_http_target *target, pd_http_response *response, pd_error *err); /* NULL to infer */
} route;

static const route daemon_routes[] = {
    {HEALTH "live", READING, pd_page_live},
    {HEALTH "ready", READING, pd_page_ready},
    {"/v2", READING, pd_page_server},
    {"/v2/", READING, pd_page_server},
    {"/metrics", READING, pd_page_metrics},
    {"/v2/repository/index", POSTING, pd_page_index},
    {0},
};

/* After the model's name and version. */
static const route model_routes[] = {
    {"/infer", POSTING},
    {"", READING, pd_page_model},
    {"/ready", READING, pd_page_model_ready},
    {"/config", READING, pd_page_config},
    {0},
};

bool pd_http_path_is_open(const char *path)
{
    return strcmp(path, HEALTH "live") == 0 || strcmp(path, HEALTH "ready") == 0;
}

bool pd_http_path_is_vital(const char *path)
{
    return strcmp(path, HEALTH "live") == 0 || strcmp(path, "/metrics") == 0;
}

bool pd_http_check_version(const pd_desk *desk, uint64_t version, pd_error *err)
{
    return version == 0 || version == desk->version->number ||
           pd_fail(err, PD_UNKNOWN_MODEL, "that version is not served; only version %" PRIu64 " is",
                   desk->version->number);
}

/* Moves `*path` past the name and the version. */
static bool find_model(const char **path, pd_http_target *target, pd_error *err)
{
    const size_t length = strcspn(*path, "/");
    char name[NAME_MAX + 2] = ""; /* a name that is cut to this is still too long to be a model's */

    memcpy(name, *path, PD_MIN(length, sizeof name - 1));
    target->desk = pd_desks_find(&target->api->runner->desks, name, err);
    if (!target->desk)
        return false;
    *path += length;

    const char *version = pd_text_after(*path, VERSIONS);
    if (!version)
        return true;
    *path = version + strcspn(version, "/");
    target->version = version + strspn(version, "0123456789") == *path ? strtoull(version, NULL, 10) : 0;
    if (pd_http_check_version(target->desk, target->version ? target->version : UINT64_MAX, err))
        return true;
    pd_error_prefix(err, "model \"%s\"", name);
    return false;
}

static const route *find_route(const char *path, pd_http_target *target, pd_http_response *response)
{
    const char *of_model = pd_text_after(path, MODELS);
    pd_error err;

    if (pd_text_after(path, "/v2/repository/models/")) {
        pd_http_response_fail(response, 0,
                              &(pd_error){PD_DENIED, "HTTP cannot load or unload a model; use predictctl"});
        return NULL;
    }
    if (of_model && !find_model(&of_model, target, &err)) {
        pd_http_response_fail(response, 0, &err);
        return NULL;
    }
    for (const route *found = of_model ? model_routes : daemon_routes; found->path; found++)
        if (strcmp(found->path, of_model ? of_model : path) == 0)
            return found;
    pd_fail(&err, PD_PROTOCOL, "there is nothing at %.200s; to infer, POST to " MODELS "NAME/infer", path);
    pd_http_response_fail(response, MHD_HTTP_NOT_FOUND, &err);
    return NULL;
}

static bool takes(const route *found, const char *method)
{
    if (strcmp(found->methods, POSTING) == 0)
        return strcmp(method, POSTING) == 0;
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

bool pd_http_route(const char *method, const char *path, pd_http_target *target, pd_http_response *response)
{
    const route *found = find_route(path, target, response);
    pd_error err;

    if (!found)
        return false;
    if (!takes(found, method)) {
        pd_fail(&err, PD_PROTOCOL, "%.200s takes %s, and not %.20s", path, found->methods, method);
        pd_http_response_fail(response, MHD_HTTP_METHOD_NOT_ALLOWED, &err);
        response->allowed = found->methods;
    } else if (!found->write) {
        return true;
    } else if (found->write(target, response, &err)) {
        response->status = MHD_HTTP_OK;
    } else {
        pd_http_response_fail(response, 0, &err);
    }
    return false;
}
