#include "http/sequence.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "api/episode.h"
#include "common/clock.h"

enum { EPISODE = 1 };

struct pd_sequence {
    pd_session session;
    pd_sequences *sequences;
    pd_episode_record *former; /* set aside while a new start is tried */
    uint64_t step_count;       /* that succeeded since it started; 0 if it is not open */
    pd_sequence_step *steps;   /* the first is under way */
    uint64_t rests_since_ns;   /* 0 unless it is among the resting */
    pd_sequence *prev, *next;
    UT_hash_handle hh;
    char key[];
};

static bool fail_not_open(const pd_sequences *sequences, const pd_sequence_mark *mark, pd_error *err)
{
    return pd_fail(err, PD_BAD_EPISODE,
                   "sequence %s is not open: it has ended, was idle for over sequence_idle_ms (%" PRIu64
                   "), or was never started on this daemon; start it with sequence_start",
                   mark->name, sequences->idle_limit_ns / PD_MILLISECOND);
}

/* ---- Resting ---- */

static void wake(pd_sequence *sequence)
{
    if (sequence->rests_since_ns)
        DL_DELETE(sequence->sequences->resting, sequence);
    sequence->rests_since_ns = 0;
}

static void discard(pd_sequence *sequence)
{
    wake(sequence);
    HASH_DEL(sequence->sequences->by_key, sequence);
    pd_episodes_free(&sequence->session);
    free(sequence);
}

static void discard_idle(uv_timer_t *timer)
{
    pd_sequences *sequences = PD_CONTAINER(timer, pd_sequences, timer);
    const uint64_t now_ns = pd_now_ns();
    pd_sequence *sequence, *next;

    DL_FOREACH_SAFE (sequences->resting, sequence, next) {
        const uint64_t due_ns = sequence->rests_since_ns + sequences->idle_limit_ns;
        if (due_ns > now_ns) {
            uv_timer_start(timer, discard_idle, (due_ns - now_ns) / PD_MILLISECOND + 1, 0);
            return;
        }
        discard(sequence);
    }
}

static void rest(pd_sequence *sequence)
{
    pd_sequences *sequences = sequence->sequences;

    sequence->rests_since_ns = sequences->api->poller->now_ns;
    DL_APPEND(sequences->resting, sequence);
    if (!uv_is_active((uv_handle_t *)&sequences->timer))
        uv_timer_start(&sequences->timer, discard_idle, 0, 0);
}

/* ---- Steps ---- */

/* Keeps the episode that a start has begun or, if it failed, the one before. */
static void settle_start(pd_sequence *sequence, bool has_succeeded)
{
    pd_session *session = &sequence->session;

    pd_episodes_free(
        &(pd_session){.api = session->api, .episodes = has_succeeded ? sequence->former : session->episodes});
    if (has_succeeded)
        sequence->step_count = 0;
    else
        session->episodes = sequence->former;
}

static void finish_step(pd_sequence *sequence, const pd_error *failure)
{
    pd_sequence_step *step = sequence->steps;

    DL_DELETE(sequence->steps, step);
    if (step->mark->is_start)
        settle_start(sequence, !failure);
    if (!failure)
        sequence->step_count = step->mark->is_end ? 0 : sequence->step_count + 1;
    step->call->on_done(step->call, failure);
}

/* A new start numbers its steps from 1 again, so that a seed gives it the same draws. */
static void send_next_step(pd_sequence *sequence)
{
    pd_error err;

    while (sequence->steps && !sequence->steps->mark->is_start && sequence->step_count == 0) {
        fail_not_open(sequence->sequences, sequence->steps->mark, &err);
        finish_step(sequence, &err);
    }
    if (!sequence->steps)
        return;

    pd_frame *frame = &sequence->steps->call->request.frame;
    frame->episode = EPISODE;
    frame->begin = sequence->steps->mark->is_start;
    frame->step = frame->begin ? 1 : sequence->step_count + 1;
    if (frame->begin) {
        sequence->former = sequence->session.episodes;
        sequence->session.episodes = NULL;
    }
    pd_http_call_send(sequence->steps->call, &sequence->session);
}

static void on_flush(pd_connection *connection)
{
    pd_sequence *sequence = PD_CONTAINER(connection, pd_sequence, session.connection);
    pd_error failure;

    if (!sequence->steps || !pd_http_call_collect(sequence->steps->call, &failure))
        return;
    finish_step(sequence, failure.code ? &failure : NULL);
    send_next_step(sequence);
    if (sequence->steps)
        return;
    if (sequence->step_count > 0)
        rest(sequence);
    else
        discard(sequence);
}

static pd_sequence *add(pd_sequences *sequences, const char *key, pd_error *err)
{
    const size_t length = strlen(key);
    pd_sequence *sequence = calloc(1, sizeof *sequence + length);

    if (sequence) {
        sequence->sequences = sequences;
        memcpy(sequence->key, key, length);
        pd_http_session_init(&sequence->session, sequences->api, on_flush);
        HASH_ADD(hh, sequences->by_key, key, length, sequence);
    }
    if (sequence && sequence->hh.tbl)
        return sequence;
    free(sequence);
    pd_fail_memory(err);
    return NULL;
}

bool pd_sequences_take(pd_sequences *sequences, const char *model, pd_sequence_step *step, pd_arena *arena,
                       pd_error *err)
{
    const char *key = pd_arena_printf(arena, err, "%s/%s", model, step->mark->name);
    pd_sequence *sequence;

    if (!key)
        return false;
    HASH_FIND_STR(sequences->by_key, key, sequence);
    if (!sequence && !step->mark->is_start)
        return fail_not_open(sequences, step->mark, err);
    if (!sequence && !(sequence = add(sequences, key, err)))
        return false;
    wake(sequence);
    DL_APPEND(sequence->steps, step);
    if (sequence->steps == step)
        send_next_step(sequence);
    return true;
}

void pd_sequences_start(pd_sequences *sequences)
{
    uv_timer_init(sequences->api->poller->loop, &sequences->timer);
}

void pd_sequences_set_idle_limit(pd_sequences *sequences, uint64_t limit_ns)
{
    sequences->idle_limit_ns = limit_ns;
    uv_timer_start(&sequences->timer, discard_idle, 0, 0);
}

void pd_sequences_stop(pd_sequences *sequences)
{
    pd_sequence *sequence, *next;

    DL_FOREACH_SAFE (sequences->resting, sequence, next)
        discard(sequence);
    uv_close((uv_handle_t *)&sequences->timer, NULL);
}
