#include "loadtest/soak/publisher.h"

#include <inttypes.h>
#include <string.h>

#include "common/arena.h"
#include "common/clock.h"
#include "predictd.h"

static bool make_weights(soak_kind kind, uint64_t version, pd_weight_update weights[2], pd_arena *arena, pd_error *err)
{
    const size_t *widths = soak_models[kind].widths;

    for (size_t layer = 0; layer < 2; layer++) {
        float *values = pd_arena_alloc(arena, widths[layer] * widths[layer + 1], sizeof *values, err);
        if (!values)
            return false;
        soak_weights(kind, version, layer, values);
        weights[layer] = (pd_weight_update){
            layer ? "w1" : "w0", {PD_FLOAT32, {2, {(int64_t)widths[layer], (int64_t)widths[layer + 1]}}, values}};
    }
    return true;
}

static bool publish_next(soak_mix *mix, pd_client *client, soak_kind kind, pd_error *err)
{
    const pd_model *model = pd_model_open(client, soak_models[kind].name, err);
    uint64_t version = model ? pd_model_describe(model)->version + 1 : 0;
    const pd_model_info *published = NULL;
    pd_weight_update weights[2];
    pd_arena arena = {0};

    if (model && make_weights(kind, version, weights, &arena, err))
        published =
            pd_publish(client, soak_models[kind].name, &(pd_update){.weights = weights, .weight_count = 2}, err);
    pd_arena_free(&arena);
    if (published && published->version != version)
        return pd_fail(err, PD_PROTOCOL, "it became version %" PRIu64 ", not %" PRIu64, published->version, version);
    if (published)
        mix->published[kind] = version;
    return published != NULL;
}

static void *run(void *context)
{
    soak_publisher *self = context;
    const struct timespec pause = pd_timespec(self->every_ns);
    const pd_options options = {.timeout_us = SOAK_TIMEOUT_US, .wait = PD_WAIT_SLEEP};
    pd_error err;

    for (soak_kind kind = 0; !self->is_over; kind = (kind + 1) % SOAK_MODELS) {
        if (kind == SOAK_FILED)
            continue;

        pd_client *client = pd_connect(self->address->text, &options, &err);
        if (client && publish_next(self->mix, client, kind, &err)) {
            self->count++;
        } else {
            self->failure = err;
            self->is_over = true;
        }
        pd_disconnect(client);
        nanosleep(&pause, NULL);
    }
    return NULL;
}

bool soak_publisher_start(soak_publisher *publisher, pd_error *err)
{
    int status = pthread_create(&publisher->thread, NULL, run, publisher);

    return status == 0 || pd_fail(err, PD_SYSTEM, "cannot start the publisher: %s", strerror(status));
}

bool soak_publisher_stop(soak_publisher *publisher, pd_error *err)
{
    publisher->is_over = true;
    pthread_join(publisher->thread, NULL);
    return publisher->failure.code == PD_OK ||
           pd_fail(err, publisher->failure.code, "cannot publish: %s", publisher->failure.message);
}
