#include "http/pages.h"

#include "http/datatype.h"
#include "http/metrics.h"
#include "serve/state.h"

#define PLATFORM ",\"platform\":\"predictd\""

/* ---- The daemon ---- */

static bool check_ready(const pd_api *api, pd_error *err)
{
    return !api->runner->is_draining || pd_fail(err, PD_UNAVAILABLE, "the daemon is stopping");
}

bool pd_page_live(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_put(&response->body, "{\"live\":true}");
    return true;
}

bool pd_page_ready(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_put(&response->body, "{\"ready\":true}");
    return check_ready(target->api, err);
}

bool pd_page_server(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_put(&response->body, "{\"name\":\"predictd\",\"version\":\"" PD_VERSION "\",\"extensions\":"
                            "[\"binary_tensor_data\",\"model_configuration\",\"parameters\",\"sequence\"]}");
    return true;
}

bool pd_page_index(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    const pd_desk *first = target->api->runner->desks.by_name;

    pd_put(&response->body, "[");
    for (const pd_desk *desk = first; desk; desk = desk->next) {
        pd_put_string(&response->body, desk == first ? "{\"name\":" : ",{\"name\":", desk->ledger->name);
        pd_put_number(&response->body, ",\"version\":\"", (int64_t)desk->version->number);
        pd_put(&response->body, "\",\"state\":\"READY\"}");
    }
    pd_put(&response->body, "]");
    return true;
}

bool pd_page_metrics(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    response->type = PD_METRICS_CONTENT_TYPE;
    return pd_metrics_render(target->api, &response->body, err);
}

/* ---- A model ---- */

static bool find_ports(const pd_model_version *version, pd_ports *ports, pd_error *err)
{
    return pd_ports_pair(ports, pd_network_signature(version->variants->network), version->state, version->state_count,
                         err);
}

/* The protocol cannot say "any rank". */
static pd_shape shape_of(const pd_port *port)
{
    return port->any_rank ? (pd_shape){1, {PD_FREE}} : port->shape;
}

static void put_ports(pd_http_buffer *body, const char *before, const pd_port ports[], size_t count)
{
    pd_put(body, before);
    for (size_t i = 0; i < count; i++) {
        const pd_shape shape = shape_of(&ports[i]);
        pd_put(body, i ? "," : "");
        pd_put_tensor(body, ports[i].name, ports[i].dtype, shape.dims, shape.rank);
        pd_put(body, "}");
    }
}

bool pd_page_model(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_http_buffer *body = &response->body;
    pd_ports ports;

    if (!find_ports(target->desk->version, &ports, err))
        return false;
    pd_put_string(body, "{\"name\":", target->desk->ledger->name);
    pd_put_number(body, PLATFORM ",\"versions\":[\"", (int64_t)target->desk->version->number);
    put_ports(body, "\"],\"inputs\":[", ports.visible.inputs, ports.visible.input_count);
    put_ports(body, "],\"outputs\":[", ports.visible.outputs, ports.visible.output_count);
    pd_put(body, "]}");
    return true;
}

bool pd_page_model_ready(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_put_string(&response->body, "{\"name\":", target->desk->ledger->name);
    pd_put(&response->body, ",\"ready\":true}");
    return check_ready(target->api, err);
}

static bool have_batch_axis(const pd_port ports[], size_t count, size_t least_rank)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i].any_rank || ports[i].shape.rank < least_rank || ports[i].shape.dims[0] != PD_FREE)
            return false;
    return true;
}

static void put_config_ports(pd_http_buffer *body, const char *before, const pd_port ports[], size_t count,
                             bool is_batched)
{
    pd_put(body, before);
    for (size_t i = 0; i < count; i++) {
        const pd_shape shape = shape_of(&ports[i]);
        pd_put_string(body, i ? ",{\"name\":" : "{\"name\":", ports[i].name);
        pd_put(body, ",\"data_type\":\"TYPE_");
        pd_put(body, pd_datatype_name(ports[i].dtype));
        pd_put_list(body, "\",\"dims\":", shape.dims + is_batched, shape.rank - is_batched);
        pd_put(body, "}");
    }
}

/* As in Triton, a max_batch_size above 0 means that "dims" leave out a batch axis. Ours has no limit of its own.
 * Clients cannot take an input with no other axis. */
bool pd_page_config(const pd_http_target *target, pd_http_response *response, pd_error *err)
{
    pd_http_buffer *body = &response->body;
    pd_ports ports;

    if (!find_ports(target->desk->version, &ports, err))
        return false;

    const pd_signature *visible = &ports.visible;
    const bool is_batched = have_batch_axis(visible->inputs, visible->input_count, 2) &&
                            have_batch_axis(visible->outputs, visible->output_count, 1);
    pd_put_string(body, "{\"name\":", target->desk->ledger->name);
    pd_put_number(body, PLATFORM ",\"max_batch_size\":", is_batched ? INT32_MAX : 0);
    put_config_ports(body, ",\"input\":[", visible->inputs, visible->input_count, is_batched);
    put_config_ports(body, "],\"output\":[", visible->outputs, visible->output_count, is_batched);
    pd_put(body, ports.state_count > 0 ? "],\"sequence_batching\":{}}" : "]}");
    return true;
}
