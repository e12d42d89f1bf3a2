#include "api/predict.h"

#include "api/episode.h"
#include "api/reply.h"
#include "common/clock.h"
#include "serve/compiling.h"

#define ALWAYS_ADMITTED (16 * PD_KIB)
#define SAMPLING_MAX (8 * PD_KIB)

/* A prediction from request to reply, in one block from the pool. The job
 * writes its outputs where the reply's frame needs them. */
typedef struct {
    pd_outgoing outgoing;
    pd_job job;
    pd_request request;
    pd_form *form;
    uint8_t reply[]; /* room for the frame's head, then its data */
} pd_call;

/* A request that waits for its plan. */
typedef struct {
    pd_plan_waiter waiter;
    pd_request request;
    pd_desk *desk; /* good only if it is resumed with a failure */
} pd_parked;

static pd_pool *pool_of(const pd_request *request)
{
    return request->session->api->poller->pool;
}

static void name_model(const pd_desk *desk, pd_error *err)
{
    pd_error_prefix(err, "model \"%s\"", desk->ledger->name);
}

/* For a request that never became a job. */
static bool refuse(pd_desk *desk, pd_error *err)
{
    pd_tally_count_failure(desk->tally, err->code);
    if (err->code != PD_OVERLOADED) /* each moment spent on those is taken from the requests that were accepted */
        name_model(desk, err);
    return false;
}

static void frame_reply(pd_call *call)
{
    const pd_job *job = &call->job;
    pd_frame frame = {.id = call->request.frame.id, .body = call->form->reply, .data.size = call->form->output_size};

    if (job->is_timed && job->samples > 0) {
        frame.queue_ns = job->began_ns - job->received_ns;
        frame.compute_ns = job->compute_ns;
        frame.batch_rows = job->batch_rows;
    }

    size_t head_size = (size_t)(pd_frame_write_head(&frame, PD_REPLY, call->reply) - call->reply);
    call->outgoing.data = memmove(job->output - head_size, call->reply, head_size);
    call->outgoing.size = head_size + frame.data.size;
}

static void on_done(pd_job *job, const pd_error *failure)
{
    pd_call *call = PD_CONTAINER(job, pd_call, job);
    pd_session *session = call->request.session;
    pd_pool *pool = pool_of(&call->request);

    if (failure) {
        pd_error err = *failure;
        name_model(job->station->desk, &err);
        pd_reply_fail(session, call->request.frame.id, &err);
    } else {
        frame_reply(call);
    }
    if (call->request.episode) {
        if (!failure)
            pd_episode_commit_step(&call->request, call->form, job);
        pd_episode_end_turn(&call->request);
    }
    pd_request_let_go(&call->request, call->form->output_size);
    pd_pool_release(pool, call->form);
    if (failure)
        pd_pool_release(pool, call);
    else
        pd_connection_send(&session->connection, &call->outgoing);
}

static bool check_data(const pd_request *request, size_t size, pd_error *err)
{
    return request->frame.data.size == size ||
           pd_fail(err, PD_BAD_INPUT, "Frame.data has %zu bytes, but the inputs' types and shapes need %zu",
                   request->frame.data.size, size);
}

/* Small requests are never refused for memory, so large ones cannot crowd them out. */
bool pd_api_has_room(const pd_api *api, size_t size, size_t held, pd_error *err)
{
    return size <= ALWAYS_ADMITTED || pd_poller_buffered(api->poller) <= api->max_queued_bytes + held ||
           pd_fail(err, PD_OVERLOADED, "waiting requests take more than max_queued_mb (%zu MiB); try again later",
                   api->max_queued_bytes / PD_MIB);
}

static bool admit(const pd_request *request, const pd_form *form, pd_error *err)
{
    if (!check_data(request, form->input_size, err))
        return false;
    if (form->is_step != (request->episode != NULL))
        return pd_fail(err, PD_BAD_EPISODE, "a step of an episode needs both Frame.episode and Predict.episode");
    if (!pd_api_has_room(request->session->api, form->input_size + form->output_size, pd_pool_footprint(request->block),
                         err))
        return false;
    return pd_request_check_share(request, err) && (!request->check || request->check->run(request->check, form, err));
}

static pd_call *make_call(const pd_request *request, pd_form *form, pd_error *err)
{
    size_t head_room = pd_round_up(PD_FRAME_OVERHEAD + form->reply.size, sizeof(uint64_t));
    pd_call *call = pd_pool_take(pool_of(request), sizeof *call + head_room + form->output_size);

    if (!call) {
        pd_fail_memory(err);
        return NULL;
    }
    call->request = *request;
    call->form = pd_pool_retain(form);
    call->job.station = form->station;
    call->job.routes = form->routes;
    call->job.input = request->frame.data.data;
    call->job.output = call->reply + head_room;
    call->job.samples = form->samples;
    call->job.received_ns = request->received_ns;
    call->job.deadline_ns = form->timeout_ns ? request->received_ns + form->timeout_ns : PD_NEVER;
    call->job.draw = form->is_seeded ? (pd_draw){request->frame.seed, request->frame.step}
                                     : pd_runner_fresh_draw(request->session->api->runner);
    call->job.caller = &request->session->caller;
    call->job.is_timed = form->is_timed;
    call->job.done = on_done;
    return call;
}

bool pd_api_predict_as(const pd_request *request, pd_form *form, pd_error *err)
{
    pd_call *call = admit(request, form, err) ? make_call(request, form, err) : NULL;

    if (!call)
        return refuse(form->station->desk, err);
    pd_request_hold(request, form->output_size);
    if ((!form->is_step || pd_episode_begin_step(request, form, &call->job, err)) &&
        pd_runner_submit(request->session->api->runner, &call->job, err))
        return true;
    pd_request_let_go(request, form->output_size);
    pd_pool_release(pool_of(request), form);
    pd_pool_release(pool_of(request), call);
    return refuse(form->station->desk, err);
}

/* Accepts NULL. */
static void unpark(pd_parked *parked)
{
    if (!parked)
        return;
    pd_request_let_go(&parked->request, 0);
    pd_pool_release(pool_of(&parked->request), parked);
}

static void resume(pd_plan_waiter *waiter, const pd_error *failure)
{
    pd_parked *parked = PD_CONTAINER(waiter, pd_parked, waiter);
    const pd_request *request = &parked->request;

    if (failure) {
        pd_error err = *failure;
        refuse(parked->desk, &err);
        pd_request_fail(request, &err);
    } else if (request->session->caller.is_gone) {
        pd_request_fail(request, &(pd_error){PD_UNAVAILABLE, "the client has gone"});
    } else {
        pd_request_serve(request);
    }
    unpark(parked);
}

static pd_parked *park(const pd_request *request, pd_desk *desk, pd_error *err)
{
    pd_parked *parked = pd_pool_take(pool_of(request), sizeof *parked);

    if (!parked) {
        pd_fail_memory(err);
        return NULL;
    }
    *parked = (pd_parked){{resume, &request->session->caller}, *request, desk};
    pd_request_hold(request, 0);
    return parked;
}

static bool await_station(const pd_request *request, pd_desk *desk, const pd_variant *variant, const pd_shape shapes[],
                          pd_error *err)
{
    pd_parked *parked = park(request, desk, err);

    if (parked && pd_desk_await_station(desk, variant, shapes, &parked->waiter, err))
        return true;
    unpark(parked);
    return refuse(desk, err);
}

static bool await_variant(const pd_request *request, pd_desk *desk, pd_bytes sampling, pd_error *err)
{
    pd_parked *parked = park(request, desk, err);

    if (parked && pd_desk_await_variant(desk, sampling, &parked->waiter, err))
        return true;
    unpark(parked);
    return refuse(desk, err);
}

static bool predict_with(const pd_request *request, const Pd__Wire__Predict *predict, pd_desk *desk,
                         const pd_variant *variant, pd_error *err)
{
    pd_inputs inputs;
    size_t samples;

    if (!pd_inputs_read(&inputs, predict, desk->version, variant, err) || !check_data(request, inputs.size, err))
        return refuse(desk, err);

    pd_station *station = pd_desk_find_station(desk, variant, inputs.shapes, &samples);
    if (!station)
        return await_station(request, desk, variant, inputs.shapes, err);
    if (samples != 1 && inputs.ports.state_count > 0) {
        pd_fail(err, PD_BAD_INPUT, "the first dimension of its state is fixed, so an episode cannot hold it by rows");
        return refuse(desk, err);
    }

    pd_form *form = pd_form_make(request, predict, &inputs, station, samples * inputs.rows, err);
    return form ? pd_api_predict_as(request, form, err) : refuse(desk, err);
}

static bool sample(const pd_request *request, const Pd__Wire__Predict *predict, pd_desk *desk, pd_error *err)
{
    uint8_t packed[SAMPLING_MAX];

    /* protobuf-c would pack these again, and each kind would then count as another head. */
    predict->sampling->base.n_unknown_fields = 0;
    if (predict->sampling->head)
        predict->sampling->head->base.n_unknown_fields = 0;
    if (pd__wire__sampling__get_packed_size(predict->sampling) > sizeof packed) {
        pd_fail(err, PD_BAD_SETTING, "the head is too large for a request; publish it with the model");
        return refuse(desk, err);
    }

    const pd_bytes sampling = {packed, pd__wire__sampling__pack(predict->sampling, packed)};
    const pd_variant *variant = pd_model_version_find_variant(desk->version, sampling);
    if (variant)
        return predict_with(request, predict, desk, variant, err);
    return await_variant(request, desk, sampling, err);
}

bool pd_api_predict(const pd_request *request, const Pd__Wire__Predict *predict, pd_error *err)
{
    pd_desk *desk = pd_desks_find(&request->session->api->runner->desks, predict->model, err);

    if (!desk)
        return false;
    return predict->sampling ? sample(request, predict, desk, err)
                             : predict_with(request, predict, desk, desk->version->variants, err);
}
