#include "loadtest/connection.h"

#include <utlist.h>

#include "common/clock.h"
#include "common/util.h"

bool load_connection_open(load_connection *connection, const load_workload *workload, bool (*on_wait)(void *),
                          void *context, pd_error *err)
{
    const pd_options options = {
        .timeout_us = pd_divide_up(workload->timeout_ns, PD_MICROSECOND),
        .wait = workload->wait,
        .timed = !workload->untimed,
        .keep_waiting = on_wait,
        .context = context,
    };

    connection->client = pd_connect(workload->address, &options, err);
    if (!connection->client)
        return false;
    connection->address = pd_client_address(connection->client);
    connection->model = pd_model_open(connection->client, workload->model, err);
    return connection->model != NULL;
}

bool load_connection_send(load_request *request, load_feed *feed, pd_error *err)
{
    load_connection *connection = request->connection;

    request->ticket = pd_submit(connection->model, feed->tensors, feed->inputs->count, err);
    load_feed_advance(feed);
    if (!request->ticket)
        return false;
    DL_APPEND2(connection->requests, request, earlier, later);
    connection->in_flight++;
    return true;
}

static void remove_request(load_request *request)
{
    DL_DELETE2(request->connection->requests, request, earlier, later);
    request->connection->in_flight--;
}

load_request *load_connection_receive(load_connection *connection, const pd_result **reply, pd_error *err)
{
    pd_ticket ticket = pd_next_ready(connection->client);
    load_request *request = connection->requests;

    if (!ticket)
        return NULL;
    while (request->ticket != ticket) /* replies seldom overtake each other */
        request = request->later;
    *reply = pd_collect(connection->client, ticket, err);
    remove_request(request);
    return request;
}

void load_connection_abandon(load_request *request)
{
    pd_forget(request->connection->client, request->ticket);
    remove_request(request);
}

void load_connection_close(load_connection *connection)
{
    pd_disconnect(connection->client);
    connection->client = NULL;
}
