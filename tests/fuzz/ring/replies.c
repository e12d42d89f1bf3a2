/* The linker hands us the client's dialling and sleeping: the daemon's part is played whenever it would sleep. */
#include "tests/fuzz/ring/replies.h"

#include <poll.h>
#include <sys/socket.h>

#include "client/c/buffer.h"
#include "client/c/dial.h"
#include "client/c/predictd.h"
#include "common/tensor.h"
#include "proto/channel.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/script.h"

enum { CALLS_MAX = 32, FORGERIES_MAX = 3 };

static pd_span script;
static pd_channel server = {.fd = -1};
static pd_buffer heard;
static uint64_t last_id;
static size_t forgeries;
static pd_error err;

/* ---- The daemon's part ---- */

static void hear_requests(void)
{
    pd_frame request;

    require(pd_buffer_reserve(&heard, heard.size + PD_RING_CAPACITY, &err));
    for (ssize_t got; (got = pd_channel_receive(&server, heard.data + heard.size, heard.capacity - heard.size)) > 0;)
        heard.size += (size_t)got;
    while (heard.size >= PD_FRAME_PREFIX && heard.size >= pd_frame_size(heard.data)) {
        require(pd_frame_read(&request, PD_REQUEST, heard.data, &err));
        last_id = request.id;
        pd_buffer_drop_front(&heard, pd_frame_size(heard.data));
    }
}

static pd_span compose_reply(void)
{
    static uint8_t bytes[PD_FRAME_OVERHEAD + 2 * UINT16_MAX];
    pd_frame reply = {.id = last_id - take_choice(&script, 4)};

    reply.body = take_string(&script);
    reply.data = take_string(&script);
    memcpy(pd_frame_write_head(&reply, PD_REPLY, bytes), reply.data.data, reply.data.size);
    return (pd_span){bytes, pd_frame_size(bytes)};
}

static void say(pd_span bytes)
{
    pd_channel_send(&server, &(struct iovec){(void *)bytes.data, bytes.size}, 1);
}

static void offer_rings(pd_span reply)
{
    if (!server.rings)
        pd_channel_offer_rings(&server, reply.data, reply.size, &err);
}

/* Too few and too small to close the circle, which would be a stream without end. */
static void forge_size(void)
{
    uint64_t place = server.writer.position + take_number(&script, 1) * PD_CACHE_LINE;
    uint32_t size = (uint32_t)take_number(&script, 4);

    if (server.rings && forgeries++ < FORGERIES_MAX)
        *pd_ring_size_at(server.writer.ring, place) = size < PD_RING_CAPACITY ? size % UINT16_MAX : size;
}

int __wrap_pd_dial(const pd_address *address, uint64_t timeout_us, pd_error *failure);
int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask);

int __wrap_pd_dial(const pd_address *address, uint64_t timeout_us, pd_error *failure)
{
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pd_channel_close(&server);
    server.fd = ends[0];
    heard.size = forgeries = 0;
    return ends[1];
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    enum { HANG_UP, REPLY, OFFER_RINGS, SAY_ANYTHING, FORGE_SIZE, MOVES } move = take_choice(&script, MOVES);

    hear_requests();
    if (move == HANG_UP)
        pd_channel_close(&server);
    else if (move == FORGE_SIZE)
        forge_size();
    else
        (move == OFFER_RINGS ? offer_rings : say)(move == SAY_ANYTHING ? take_string(&script) : compose_reply());
    return poll(fds, count, 0);
}

/* ---- The caller's part, which touches all that it is given ---- */

static volatile size_t sink;

static bool succeeded(const void *result)
{
    require(result || (err.code != PD_OK && err.code <= PD_BAD_EPISODE && strlen(err.message) < sizeof err.message));
    return result != NULL;
}

static void use_result(const pd_result *result)
{
    for (size_t i = 0; succeeded(result) && i < result->output_count; i++) {
        const pd_tensor *output = &result->outputs[i];
        size_t element = pd_dtype_size(output->dtype);
        require(output->shape.rank <= PD_MAX_RANK && element > 0 && (uintptr_t)output->data % element == 0);
        for (size_t at = 0; at < pd_tensor_bytes(output); at++)
            sink += ((const uint8_t *)output->data)[at];
    }
}

static void use_ports(const pd_port ports[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink += strlen(ports[i].name) + strlen(pd_dtype_name(ports[i].dtype)) + *pd_shape_format(&ports[i].shape).text;
}

static void use_info(const pd_model_info *info)
{
    if (!succeeded(info))
        return;
    sink += strlen(info->name);
    use_ports(info->signature.inputs, info->signature.input_count);
    use_ports(info->signature.outputs, info->signature.output_count);
}

static void use_list(const pd_model_list *list)
{
    for (size_t i = 0; succeeded(list) && i < list->count; i++)
        use_info(&list->models[i]);
}

static void use_status(const pd_status *status)
{
    if (!succeeded(status))
        return;
    sink += strlen(status->version) + strlen(status->kernels);
    for (size_t i = 0; i < status->worker_count; i++)
        sink += status->workers[i].connections;
    for (size_t i = 0; i < status->model_count; i++)
        sink += strlen(status->models[i].name);
}

typedef struct {
    pd_client *client;
    pd_model *model;
    pd_sampler *sampler;
    pd_episode *episode;
    pd_ticket ticket;
} caller;

static void call(caller *self)
{
    static const float row[4];
    static const pd_tensor input = {PD_FLOAT32, {2, {1, 4}}, row};
    enum { PREDICT, SUBMIT, COLLECT, SAMPLE, STEP, RESET, REFRESH, LIST, STATUS, PUBLISH, CALLS };

    err.code = PD_OK;
    switch (take_choice(&script, CALLS)) {
    case PREDICT:
        use_result(pd_predict(self->model, &input, 1, &err));
        break;
    case SUBMIT:
        self->ticket = pd_submit(self->model, &input, 1, &err);
        break;
    case COLLECT:
        use_result(pd_collect(self->client, self->ticket--, &err));
        break;
    case SAMPLE:
        use_result(pd_sample(self->sampler, &input, 1, NULL, &err));
        break;
    case STEP:
        use_result(pd_step(self->episode, &input, 1, NULL, &err));
        break;
    case RESET:
        pd_episode_reset(self->episode, NULL);
        break;
    case REFRESH:
        use_info(pd_model_refresh(self->model, &err) ? pd_model_describe(self->model) : NULL);
        break;
    case LIST:
        use_list(pd_list_models(self->client, &err));
        break;
    case STATUS:
        use_status(pd_get_status(self->client, &err));
        break;
    default:
        use_info(pd_publish(self->client, "m", &(pd_update){.file = "!", .file_size = 1}, &err));
    }
}

static void use_model(caller *self)
{
    use_info(pd_model_describe(self->model));
    require((self->sampler = pd_sampler_open(self->model, NULL, &err)));
    require((self->episode = pd_episode_open(self->model, NULL, &err)));
    for (size_t calls = 0; calls < CALLS_MAX && script.size > 0; calls++)
        call(self);
    pd_episode_close(self->episode);
    pd_sampler_close(self->sampler);
}

void fuzz_replies(pd_span input)
{
    static const char *const addresses[] = {"unix:nowhere", "shm:nowhere", "tcp:nowhere:1"};

    script = input;
    err.code = PD_OK;

    const char *address = addresses[take_choice(&script, PD_COUNT(addresses))];
    caller self = {pd_connect(address, &(pd_options){.wait = PD_WAIT_SLEEP, .token = "secret"}, &err)};
    if (succeeded(self.client) && succeeded(self.model = pd_model_open(self.client, "m", &err)))
        use_model(&self);
    pd_disconnect(self.client);
    pd_channel_close(&server);
}
