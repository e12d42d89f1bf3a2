#include "client/ctl/replicas.h"

#include <pthread.h>

#include "common/text.h"

typedef struct {
    const pd_invocation *call;
    const pd_change *change;
    const char *address;
    pthread_t thread;
    bool has_thread, ok;
    pd_error err;
} replica;

/* With one daemon there is no need to name it, and main() reports its failure. */
static void print_for_people(const replica *r, json_object *report)
{
    const bool is_alone = r->call->address_count <= 1;

    if (is_alone && !(r->ok && r->change->describe))
        return;
    if (!is_alone) {
        pd_text_print(stdout, r->address);
        fputs(r->ok ? ": " : ": failed: ", stdout);
    }
    if (r->ok && r->change->describe)
        r->change->describe(report);
    else
        pd_text_print(stdout, r->ok ? "done" : r->err.message);
    putchar('\n');
}

static void print_result(const replica *r, json_object *report)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&turn);
    if (r->call->json)
        puts(pd_report_json(report));
    else
        print_for_people(r, report);
    fflush(stdout);
    pthread_mutex_unlock(&turn);
}

static void *change_one(void *argument)
{
    replica *r = argument;
    pd_client *client = pd_connect(r->address, &r->call->connection, &r->err);
    json_object *report = pd_report_new();

    pd_put_text(report, "address", r->address || !client ? r->address : pd_client_address(client));
    r->ok = client && r->change->make(client, r->change->subject, report, &r->err);
    if (client && r->err.code == PD_BAD_SETTING) /* the daemon's, so not wrong usage */
        r->err.code = PD_BAD_INPUT;
    pd_disconnect(client);
    pd_put_text(report, "error", r->ok ? NULL : r->err.message);
    print_result(r, report);
    json_object_put(report);
    return NULL;
}

static size_t change_all(replica replicas[], size_t count)
{
    size_t failures = 0;

    for (replica *r = replicas + 1; r < replicas + count; r++)
        r->has_thread = pthread_create(&r->thread, NULL, change_one, r) == 0;
    for (replica *r = replicas; r < replicas + count; r++) {
        if (r->has_thread)
            pthread_join(r->thread, NULL);
        else
            change_one(r);
        failures += !r->ok;
    }
    return failures;
}

bool pd_change_replicas(const pd_invocation *call, const pd_change *change, pd_error *err)
{
    const size_t count = PD_MAX(call->address_count, 1);
    replica replicas[PD_MAX_REPLICAS];

    for (size_t i = 0; i < count; i++)
        replicas[i] = (replica){call, change, call->addresses[i]};

    const size_t failures = change_all(replicas, count);
    if (count == 1)
        *err = replicas->err;
    else
        pd_error_set(err, PD_UNAVAILABLE, "it failed on %zu of %zu daemons", failures, count);
    return failures == 0;
}
