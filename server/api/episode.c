#include "api/episode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "api/reply.h"
#include "common/hash.h"

typedef struct pd_waiting_step {
    pd_request request;
    struct pd_waiting_step *prev, *next;
} pd_waiting_step;

struct pd_episode_record {
    uint64_t id;
    uint64_t step; /* the last that succeeded; 0 if none has, or the episode has ended */
    uint64_t state_layout;
    pd_bytes state, next_state; /* the sizes are capacities */

    uint64_t last_request; /* a hash */
    pd_bytes last_reply;   /* its body, then its data */
    size_t last_body_size, last_data_size;

    bool is_busy, is_advancing;
    pd_waiting_step *waiting;
    UT_hash_handle hh;
};

/* ---- Memory ---- */

static bool take_from(atomic_size_t *used, size_t amount, size_t limit)
{
    if (atomic_fetch_add(used, amount) + amount <= limit)
        return true;
    atomic_fetch_sub(used, amount);
    return false;
}

/* Keeps the contents. */
static bool reserve(pd_episode_budget *budget, pd_bytes *buffer, size_t size, pd_error *err)
{
    if (buffer->data && size <= buffer->size)
        return true;
    if (!take_from(&budget->bytes, size - buffer->size, budget->max_bytes))
        return pd_fail(err, PD_OVERLOADED, "the episodes would take more than max_episode_mb (%zu MiB)",
                       budget->max_bytes / PD_MIB);

    uint8_t *data = realloc(buffer->data, PD_MAX(size, 1));
    if (!data) {
        atomic_fetch_sub(&budget->bytes, size - buffer->size);
        return pd_fail_memory(err);
    }
    *buffer = (pd_bytes){data, size};
    return true;
}

static void free_record(pd_episode_budget *budget, pd_episode_record *episode)
{
    atomic_fetch_sub(&budget->count, 1);
    if (!episode)
        return;
    atomic_fetch_sub(&budget->bytes, episode->state.size + episode->next_state.size + episode->last_reply.size);
    free(episode->state.data);
    free(episode->next_state.data);
    free(episode->last_reply.data);
    free(episode);
}

static pd_episode_record *find_or_add(pd_session *session, uint64_t id, pd_error *err)
{
    pd_episode_budget *budget = session->api->episodes;
    pd_episode_record *episode;

    HASH_FIND(hh, session->episodes, &id, sizeof id, episode);
    if (episode)
        return episode;
    if (!take_from(&budget->count, 1, budget->max_count)) {
        pd_fail(err, PD_OVERLOADED, "%zu episodes are open, which is max_episodes; end some", budget->max_count);
        return NULL;
    }
    episode = calloc(1, sizeof *episode);
    if (episode) {
        episode->id = id;
        HASH_ADD(hh, session->episodes, id, sizeof id, episode);
    }
    if (episode && episode->hh.tbl)
        return episode;
    free_record(budget, episode);
    pd_fail_memory(err);
    return NULL;
}

void pd_episodes_free(pd_session *session)
{
    pd_episode_record *episode = session->episodes;

    HASH_CLEAR(hh, session->episodes);
    for (pd_episode_record *next; episode; episode = next) {
        next = episode->hh.next;
        free_record(session->api->episodes, episode);
    }
}

/* ---- Taking turns ---- */

static uint64_t hash_step(const pd_frame *frame, uint64_t question)
{
    uint64_t hash = pd_hash(frame->reset.data, frame->reset.size, question + frame->seed + (frame->begin != 0));

    return pd_hash(frame->data.data, frame->data.size, hash);
}

static bool repeat_reply(const pd_request *request, const Pd__Wire__Predict *predict, pd_error *err)
{
    const pd_episode_record *episode = request->episode;
    const pd_frame reply = {
        .id = request->frame.id,
        .body = {episode->last_reply.data, episode->last_body_size},
        .data = {episode->last_reply.data + episode->last_body_size, episode->last_data_size},
    };

    if (hash_step(&request->frame, pd_predict_hash_question(predict)) != episode->last_request)
        return pd_fail(err, PD_BAD_EPISODE,
                       "step %" PRIu64
                       " was already applied, with other inputs; repeat it with those, or reset the episode",
                       episode->step);
    return pd_request_check_share(request, err) && pd_reply_send_frame(request, &reply, err);
}

static void take_turn(const pd_request *request)
{
    bool has_last_number = request->frame.step != 0 && request->frame.step == request->episode->step;
    pd_error err;
    const Pd__Wire__Request *message = has_last_number ? pd_request_unpack(request, &err) : NULL;

    request->episode->is_busy = true;
    if (!message || message->kind_case != PD__WIRE__REQUEST__KIND_PREDICT)
        pd_request_serve(request);
    else if (repeat_reply(request, message->predict, &err))
        pd_episode_end_turn(request);
    else
        pd_request_fail(request, &err);
}

/* A turn may end before take_turn() returns, so this is a loop and not a recursion. */
static void advance(pd_session *session, pd_episode_record *episode)
{
    episode->is_advancing = true;
    while (!episode->is_busy && episode->waiting) {
        pd_waiting_step *step = episode->waiting;
        DL_DELETE(episode->waiting, step);
        take_turn(&step->request);
        pd_request_let_go(&step->request, 0);
        pd_pool_release(session->api->poller->pool, step);
    }
    episode->is_advancing = false;
    if (!episode->is_busy && episode->step == 0) {
        HASH_DEL(session->episodes, episode);
        free_record(session->api->episodes, episode);
    }
}

void pd_episode_end_turn(const pd_request *request)
{
    request->episode->is_busy = false;
    if (!request->episode->is_advancing)
        advance(request->session, request->episode);
}

static bool wait_for_turn(const pd_request *request, pd_error *err)
{
    pd_waiting_step *step = pd_pool_take(request->session->api->poller->pool, sizeof *step);

    if (!step)
        return pd_fail_memory(err);
    step->request = *request;
    pd_request_hold(request, 0);
    DL_APPEND(request->episode->waiting, step);
    return true;
}

void pd_episode_receive(pd_request *request)
{
    pd_error err;

    request->episode = find_or_add(request->session, request->frame.episode, &err);
    if (request->episode && !request->episode->is_busy)
        take_turn(request);
    else if (!request->episode || !wait_for_turn(request, &err))
        pd_reply_fail(request->session, request->frame.id, &err);
}

bool pd_episode_end(const pd_request *request, pd_error *err)
{
    if (!request->episode)
        return pd_fail(err, PD_BAD_EPISODE, "Frame.episode must name the episode to end");
    if (!pd_reply_done(request, err))
        return false;
    request->episode->step = 0;
    pd_episode_end_turn(request);
    return true;
}

/* ---- Steps ---- */

static bool check_step(const pd_episode_record *episode, const pd_frame *frame, const pd_form *form, pd_error *err)
{
    if (!frame->begin && episode->step == 0)
        return pd_fail(err, PD_BAD_EPISODE, "episode %" PRIu64 " is not open on this connection; begin it anew",
                       episode->id);
    if (frame->begin ? frame->step <= episode->step : frame->step != episode->step + 1)
        return pd_fail(err, PD_BAD_EPISODE, "this is step %" PRIu64 ", and the episode's next is %" PRIu64, frame->step,
                       episode->step + 1);
    if (!frame->begin && form->state_layout != episode->state_layout)
        return pd_fail(err, PD_BAD_EPISODE,
                       "the episode began with another model, other rows or another shape of state; reset it");
    if (frame->reset.size != 0 && frame->reset.size != form->rows)
        return pd_fail(err, PD_BAD_INPUT, "Frame.reset has %zu bytes, and the episode %zu rows", frame->reset.size,
                       form->rows);
    return true;
}

static void zero_rows(const pd_form *form, const uint8_t is_reset[], uint8_t *state)
{
    const pd_plan_info *plan = form->station->info;

    for (size_t output = 0; output < plan->output_count; output++) {
        const pd_route *route = &form->routes[plan->input_count + output];
        size_t size = plan->outputs[output].size;
        for (size_t row = 0; route->is_state && row < form->rows; row++)
            if (is_reset[row])
                memset(state + route->offset + row * size, 0, size);
    }
}

bool pd_episode_begin_step(const pd_request *request, const pd_form *form, pd_job *job, pd_error *err)
{
    pd_episode_record *episode = request->episode;
    pd_episode_budget *budget = request->session->api->episodes;
    const pd_frame *frame = &request->frame;

    if (!check_step(episode, frame, form, err) || !reserve(budget, &episode->state, form->state_size, err) ||
        !reserve(budget, &episode->next_state, form->state_size, err) ||
        !reserve(budget, &episode->last_reply, form->reply.size + form->output_size, err))
        return false;

    /* A row is read before it is written, so a state with resets can be made where the next will go. */
    job->next_state = episode->next_state.data;
    job->state = frame->begin || frame->reset.size > 0 ? job->next_state : episode->state.data;
    if (frame->begin)
        memset(job->next_state, 0, form->state_size);
    else if (frame->reset.size > 0)
        zero_rows(form, frame->reset.data, memcpy(job->next_state, episode->state.data, form->state_size));
    return true;
}

void pd_episode_commit_step(const pd_request *request, const pd_form *form, const pd_job *job)
{
    pd_episode_record *episode = request->episode;
    const pd_bytes before = episode->state;

    episode->state = episode->next_state;
    episode->next_state = before;
    episode->state_layout = form->state_layout;
    episode->step = request->frame.step;
    episode->last_request = hash_step(&request->frame, form->question);
    episode->last_body_size = form->reply.size;
    episode->last_data_size = form->output_size;
    memcpy(mempcpy(episode->last_reply.data, form->reply.data, form->reply.size), job->output, form->output_size);
}
