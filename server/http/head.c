#include "http/head.h"

#include <stdlib.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define SPACE " \t"

typedef enum { HOST, ORIGIN, AUTHORIZATION, LENGTH, TRANSFER_CODING, CONTENT_CODING, JSON_LENGTH, FIELD_COUNT } field;

static const char *const field_names[FIELD_COUNT] = {
    "Host",
    "Origin",
    "Authorization",
    "Content-Length",
    "Transfer-Encoding",
    "Content-Encoding",
    "Inference-Header-Content-Length",
};

typedef struct {
    const char *values[FIELD_COUNT];
    const char *ambiguous; /* the name of one that a proxy might read otherwise than we do */
} fields;

static enum MHD_Result note_field(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    fields *found = context;

    if (strpbrk(name, SPACE))
        found->ambiguous = name;
    for (field i = 0; i < FIELD_COUNT; i++) {
        if (strcasecmp(name, field_names[i]) == 0) {
            found->ambiguous = found->values[i] ? name : found->ambiguous;
            found->values[i] = value;
        }
    }
    return MHD_YES;
}

#define REFUSE(response, status, code, ...) \
    (pd_error_set(&err, code, __VA_ARGS__), pd_http_response_fail(response, status, &err), false)

/* ---- Who is asking ---- */

static bool is_loopback(const char *host)
{
    const bool has_brackets = *host == '[';
    const size_t length = strcspn(host + has_brackets, has_brackets ? "]" : ":");
    pd_address address = {.carrier = PD_HTTP};

    memcpy(address.host, host + has_brackets, PD_MIN(length, sizeof address.host - 1));
    return pd_address_is_private(&address);
}

/* A browser names the page's site in Origin or, if that site's name was rebound to this machine, in Host. */
static bool check_site(const char *host, const char *origin, pd_http_response *response)
{
    const char *site = origin ? pd_text_after(origin, "http://") : NULL;
    pd_error err;

    if (host && !is_loopback(host))
        return REFUSE(response, 0, PD_DENIED,
                      "Host is \"%.100s\"; a daemon without a token answers only to localhost and loopback addresses",
                      host);
    if (origin && !(host && site && strcasecmp(site, host) == 0))
        return REFUSE(response, 0, PD_DENIED, "Origin is \"%.100s\"; a daemon without a token answers no web page",
                      origin);
    return true;
}

static pd_digest token_in(const char *authorization)
{
    static const char scheme[] = "Bearer ";

    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return (pd_digest){0};

    const char *token = authorization + strlen(scheme);
    token += strspn(token, SPACE);
    return pd_digest_of((pd_span){(const uint8_t *)token, strcspn(token, SPACE)});
}

bool pd_http_token_counts(const pd_access *access, const pd_digest *token)
{
    return pd_access_rights(access, &(pd_peer){PD_HTTP}, token) >= PD_MAY_PREDICT;
}

static bool check_access(pd_http_head *head, const fields *found, const pd_access *access, bool is_open,
                         pd_http_response *response)
{
    const char *authorization = found->values[AUTHORIZATION];
    pd_error err;

    if (!pd_access_needs_token(access))
        return head->is_authorized = check_site(found->values[HOST], found->values[ORIGIN], response);
    head->token = token_in(authorization);
    head->is_authorized = pd_http_token_counts(access, &head->token);
    return head->is_authorized || is_open ||
           REFUSE(response, MHD_HTTP_UNAUTHORIZED, PD_DENIED, "%s; send the header \"Authorization: Bearer TOKEN\"",
                  authorization ? "the token is wrong" : "the daemon needs a token");
}

/* ---- What follows ---- */

static bool read_length(const fields *found, field which, size_t *length, pd_http_response *response)
{
    const char *text = found->values[which];
    pd_error err;

    if (!text)
        return true;

    const char *end = text + strspn(text, DIGITS);
    *length = PD_MIN(strtoul(text, NULL, 10), SIZE_MAX - 1);
    return (end > text && !end[strspn(end, SPACE)]) ||
           REFUSE(response, 0, PD_PROTOCOL, "%s is \"%.40s\", expected a number", field_names[which], text);
}

static bool check_codings(const fields *found, pd_http_response *response)
{
    const char *transfer = found->values[TRANSFER_CODING], *content = found->values[CONTENT_CODING];
    pd_error err;

    if (found->ambiguous)
        return REFUSE(response, 0, PD_PROTOCOL, "the header \"%.100s\" is repeated or malformed", found->ambiguous);
    if (transfer && found->values[LENGTH])
        return REFUSE(response, 0, PD_PROTOCOL, "the request has both Content-Length and Transfer-Encoding");
    if (transfer && strcasecmp(transfer, "chunked") != 0)
        return REFUSE(response, MHD_HTTP_NOT_IMPLEMENTED, PD_PROTOCOL,
                      "Transfer-Encoding is \"%.40s\"; only chunked is understood", transfer);
    if (content && strcasecmp(content, "identity") != 0)
        return REFUSE(response, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, PD_PROTOCOL,
                      "Content-Encoding is \"%.40s\"; send the body uncompressed, with binary tensors if it is large",
                      content);
    return true;
}

void pd_http_refuse_size(pd_http_response *response, size_t body_limit)
{
    pd_error err;

    pd_fail(&err, PD_PROTOCOL, "the body exceeds max_frame_mb (%zu MiB); send fewer rows at a time",
            body_limit / PD_MIB);
    pd_http_response_fail(response, MHD_HTTP_CONTENT_TOO_LARGE, &err);
}

bool pd_http_head_read(pd_http_head *head, struct MHD_Connection *connection, const pd_access *access, bool is_open,
                       size_t body_limit, pd_http_response *response)
{
    fields found = {0};

    MHD_get_connection_values(connection, MHD_HEADER_KIND, note_field, &found);
    *head = (pd_http_head){.json_length = SIZE_MAX, .is_chunked = found.values[TRANSFER_CODING] != NULL};
    if (!read_length(&found, LENGTH, &head->length, response) ||
        !check_access(head, &found, access, is_open, response) || !check_codings(&found, response) ||
        !read_length(&found, JSON_LENGTH, &head->json_length, response))
        return false;
    if (head->length > body_limit)
        pd_http_refuse_size(response, body_limit);
    return head->length <= body_limit;
}
