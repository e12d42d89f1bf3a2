#include "loadtest/connection.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/util.h"

struct load_episode {
    pd_episode *handle;
    uint64_t steps; /* since it was reset */
    load_episode *next;
};

static bool open_episodes(load_connection *connection, const load_workload *workload, pd_error *err)
{
    const pd_episode_options options = {workload->episode_rows, workload->state, workload->state_count};
    size_t count = PD_MAX(workload->in_flight, 1);

    connection->episode_steps = workload->episode_steps;
    connection->episodes = calloc(count, sizeof *connection->episodes);
    if (!connection->episodes)
        return pd_fail_memory(err);
    for (load_episode *episode = connection->episodes; episode < connection->episodes + count; episode++) {
        episode->handle = pd_episode_open(connection->model, &options, err);
        if (!episode->handle)
            return false;
        connection->episode_count++;
        LL_PREPEND(connection->idle_episodes, episode);
    }
    return true;
}

/* A step that failed may or may not have been applied, so its episode starts afresh. */
static void end_step(load_request *request, bool has_succeeded)
{
    load_episode *episode = request->episode;

    if (!episode)
        return;
    if (!has_succeeded || ++episode->steps == request->connection->episode_steps) {
        pd_episode_reset(episode->handle, NULL);
        episode->steps = 0;
    }
    LL_PREPEND(request->connection->idle_episodes, episode);
}

bool load_connection_open(load_connection *connection, const load_workload *workload, bool (*on_wait)(void *),
                          void *context, pd_error *err)
{
    const pd_options options = {
        .timeout_us = pd_divide_up(workload->timeout_ns, PD_MICROSECOND),
        .wait = workload->wait,
        .timed = !workload->untimed,
        .keep_waiting = on_wait,
        .context = context,
        .token_file = workload->token_file,
    };

    connection->client = pd_connect(workload->address, &options, err);
    if (!connection->client)
        return false;
    connection->address = pd_client_address(connection->client);
    connection->model = pd_model_open(connection->client, workload->model, err);
    return connection->model && (!workload->episode_steps || open_episodes(connection, workload, err));
}

static bool is_state(const load_workload *workload, const pd_port *input)
{
    for (size_t i = 0; i < workload->state_count; i++)
        if (strcmp(workload->state[i].input, input->name) == 0)
            return true;
    return false;
}

bool load_connection_signature(const load_connection *connection, const load_workload *workload, pd_port ports[],
                               pd_signature *signature, pd_error *err)
{
    const pd_model_info *info = pd_model_describe(connection->model);

    *signature = (pd_signature){.inputs = ports};
    for (size_t i = 0; i < info->signature.input_count; i++)
        if (!is_state(workload, &info->signature.inputs[i]))
            ports[signature->input_count++] = info->signature.inputs[i];
    return !info->is_stateful || workload->episode_steps ||
           pd_fail(err, PD_BAD_EPISODE, "model \"%s\" is stateful; add --episode STEPS", info->name);
}

bool load_connection_call(load_connection *connection, const load_inputs *inputs, pd_error *err)
{
    if (connection->episodes)
        return pd_step(connection->episodes->handle, inputs->first, inputs->count, NULL, err) != NULL;
    return pd_predict(connection->model, inputs->first, inputs->count, err) != NULL;
}

static pd_ticket submit(load_request *request, const load_feed *feed, pd_error *err)
{
    load_connection *connection = request->connection;

    request->episode = connection->idle_episodes;
    if (!request->episode)
        return pd_submit(connection->model, feed->tensors, feed->inputs->count, err);
    LL_DELETE(connection->idle_episodes, request->episode);

    pd_ticket ticket = pd_step_submit(request->episode->handle, feed->tensors, feed->inputs->count, NULL, err);
    if (!ticket)
        end_step(request, false);
    return ticket;
}

bool load_connection_send(load_request *request, load_feed *feed, pd_error *err)
{
    load_connection *connection = request->connection;

    request->ticket = submit(request, feed, err);
    load_feed_advance(feed);
    if (!request->ticket)
        return false;
    DL_APPEND2(connection->requests, request, earlier, later);
    connection->in_flight++;
    return true;
}

static void remove_request(load_request *request, bool has_succeeded)
{
    end_step(request, has_succeeded);
    DL_DELETE2(request->connection->requests, request, earlier, later);
    request->connection->in_flight--;
}

/* From both ends: an answer is mostly for one of the oldest, and a refusal for one of the newest. */
static load_request *find_request(const load_connection *connection, pd_ticket ticket)
{
    load_request *older = connection->requests, *newer = older;

    for (; older->ticket != ticket; older = older->later) {
        newer = newer->earlier;
        if (newer->ticket == ticket)
            return newer;
    }
    return older;
}

load_request *load_connection_receive(load_connection *connection, const pd_result **reply, pd_error *err)
{
    pd_ticket ticket = pd_next_ready(connection->client);

    if (!ticket)
        return NULL;

    load_request *request = find_request(connection, ticket);
    *reply = pd_collect(connection->client, ticket, err);
    if (!*reply) /* it may have been sent again, and still be awaited */
        pd_forget(connection->client, ticket);
    remove_request(request, *reply != NULL);
    return request;
}

void load_connection_abandon(load_request *request)
{
    pd_forget(request->connection->client, request->ticket);
    remove_request(request, false);
}

void load_connection_close(load_connection *connection)
{
    for (size_t i = 0; i < connection->episode_count; i++)
        pd_episode_close(connection->episodes[i].handle);
    free(connection->episodes);
    pd_disconnect(connection->client);
    *connection = (load_connection){0};
}
