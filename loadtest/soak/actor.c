#include "loadtest/soak/actor.h"

#include <string.h>

#include "common/tensor.h"
#include "common/util.h"

enum { TURNS_PER_CONNECTION = 200, STEPS_PER_RESET = 30, SEEDS = 64 };

static bool connect_and_open(soak_actor *actor, pd_error *err)
{
    pd_options options = {.timeout_us = SOAK_TIMEOUT_US, .token = actor->mix->token};

    options.wait = soak_choose(actor->mix, 2) ? PD_WAIT_AUTO : PD_WAIT_SLEEP;
    options.timed = soak_choose(actor->mix, 4) == 0;
    if (!(actor->client = pd_connect(actor->address->text, &options, err)))
        return false;
    actor->mix->connections++;
    for (soak_kind kind = 0; kind < SOAK_MODELS; kind++)
        if (!(actor->models[kind] = pd_model_open(actor->client, soak_models[kind].name, err)))
            return false;
    actor->sampler = pd_sampler_open(actor->models[SOAK_POLICY], &(pd_sampling){.seeded = true}, err);
    return actor->sampler != NULL;
}

void soak_actor_hang_up(soak_actor *actor)
{
    for (size_t i = 0; i < SOAK_EPISODES; i++)
        pd_episode_close(actor->episodes[i]);
    pd_sampler_close(actor->sampler);
    pd_disconnect(actor->client);
    *actor = (soak_actor){actor->mix, actor->address};
}

/* ---- Sending ---- */

static pd_tensor tensor_of(const soak_question *question, const float *values)
{
    return (pd_tensor){
        PD_FLOAT32, {2, {(int64_t)question->rows, (int64_t)soak_models[question->kind].widths[0]}}, values};
}

static bool send_plain(soak_actor *actor, pd_error *err)
{
    soak_request *request = &actor->burst[actor->burst_size++];
    const soak_question question = request->question = soak_ask(actor->mix);
    const pd_tensor input = tensor_of(&question, question.x);

    if (question.kind != SOAK_POLICY)
        return (request->ticket = pd_submit(actor->models[question.kind], &input, 1, err)) != 0;
    pd_sampler_seek(actor->sampler, question.draw % SEEDS, 1 + question.draw / SEEDS);
    return (request->ticket = pd_sample_submit(actor->sampler, &input, 1, NULL, err)) != 0;
}

static bool renew_episode(soak_actor *actor, size_t index, pd_error *err)
{
    pd_episode_close(actor->episodes[index]);
    soak_begin_episode(actor->mix, &actor->states[index]);
    actor->episodes[index] =
        pd_episode_open(actor->models[SOAK_COUNTER], &(pd_episode_options){.rows = actor->states[index].rows}, err);
    return actor->episodes[index] != NULL;
}

static void reset_a_row(soak_actor *actor, size_t index)
{
    size_t row = soak_choose(actor->mix, actor->states[index].rows);
    bool rows[SOAK_EPISODE_ROWS] = {false};

    rows[row] = true;
    pd_episode_reset(actor->episodes[index], rows);
    memset(actor->states[index].sums + row * SOAK_WIDTH, 0, SOAK_WIDTH * sizeof(float));
}

static bool send_step(soak_actor *actor, size_t index, pd_error *err)
{
    soak_request *request = &actor->burst[actor->burst_size++];

    if (actor->states[index].steps_left == 0 && !renew_episode(actor, index, err))
        return false;
    if (soak_choose(actor->mix, STEPS_PER_RESET) == 0)
        reset_a_row(actor, index);

    const float *values = soak_ask_step(actor->mix, &actor->states[index], &request->question);
    const pd_tensor input = tensor_of(&request->question, values);
    return (request->ticket = pd_step_submit(actor->episodes[index], &input, 1, NULL, err)) != 0;
}

/* A request on a socket costs ten times as much. */
static bool send_burst(soak_actor *actor, pd_error *err)
{
    size_t plain = soak_choose(actor->mix, actor->address->carrier == PD_SHM ? SOAK_BURST_MAX : SOAK_BURST_MAX / 16);
    size_t steps = PD_MIN(1 + plain / 4, (size_t)SOAK_EPISODES);

    for (size_t i = 0; i < PD_MAX(plain, steps); i++)
        if ((i < plain && !send_plain(actor, err)) || (i < steps && !send_step(actor, i, err)))
            return false;
    return true;
}

/* ---- Receiving ---- */

static bool collect(soak_actor *actor, const soak_request *request, pd_error *err)
{
    const pd_result *result = pd_collect(actor->client, request->ticket, err);
    bool has_actions = request->question.kind == SOAK_POLICY;

    if (!result)
        return false;

    const pd_tensor *first = result->outputs, *values = first + has_actions;
    if (result->output_count != 1U + has_actions || values->dtype != PD_FLOAT32 ||
        (has_actions && (first->dtype != PD_INT64 || !pd_shape_equal(&first->shape, &values->shape))))
        return pd_fail(err, PD_PROTOCOL, "wrong answer: it has other outputs than the model");

    const soak_answer answer = {result->version, pd_shape_count(&values->shape), values->data, first->data};
    return soak_accept(actor->mix, actor->address->carrier, &request->question, &answer, err);
}

bool soak_actor_turn(soak_actor *actor, pd_error *err)
{
    for (size_t i = 0; i < actor->burst_size; i++)
        if (!collect(actor, &actor->burst[i], err))
            return false;
    actor->burst_size = 0;
    if ((!actor->client && !connect_and_open(actor, err)) || !send_burst(actor, err))
        return false;
    if (soak_choose(actor->mix, TURNS_PER_CONNECTION) == 0)
        soak_actor_hang_up(actor); /* with the burst still out */
    return true;
}
