/* The client's side of an episode: numbering its steps, and carrying its resets.
 *
 * A step keeps its number until its reply has been read. So a step that is made
 * again goes out as it did before, and the daemon recognises it. */
#include <stdlib.h>

#include "client/c/agent.h"
#include "client/c/client.h"

enum { ROWS_MAX = 1 << 24 };

typedef struct {
    bool is_whole, is_partial;
    uint8_t *rows;
} pd_resets;

struct pd_episode {
    pd_call_site site;
    uint64_t id;
    uint64_t generation; /* of the connection that holds its state */
    size_t rows;
    pd_ticket ticket; /* of its last step */
    bool is_in_doubt; /* that step has not been seen to succeed */
    pd_resets wanted, sent;
    uint8_t memory[];
};

pd_episode *pd_episode_open(pd_model *model, const pd_episode_options *options, pd_error *err)
{
    const pd_episode_options chosen = options ? *options : (pd_episode_options){0};
    size_t rows = PD_MAX(chosen.rows, 1);
    pd_episode *episode = rows <= ROWS_MAX ? calloc(1, sizeof *episode + 2 * rows) : NULL;
    Pd__Wire__Predict common = PD__WIRE__PREDICT__INIT;
    pd_arena arena = {0};

    if (!episode) {
        pd_fail(err, PD_BAD_SETTING, "cannot make an episode of %zu rows; the limit is %d", rows, ROWS_MAX);
        return NULL;
    }
    *episode = (pd_episode){
        .site = {.model = model, .episode = episode, .seed = chosen.sampling ? chosen.sampling->seed : 0, .step = 1},
        .id = ++model->client->last_episode,
        .rows = rows,
        .wanted = {.is_whole = true, .rows = episode->memory},
        .sent = {.rows = episode->memory + rows},
    };
    if (!pd_episode_to_wire(&chosen, &common, &arena, err) || !pd_call_site_set(&episode->site, &common, err)) {
        free(episode);
        episode = NULL;
    }
    pd_arena_free(&arena);
    return episode;
}

void pd_episode_reset(pd_episode *episode, const bool rows[])
{
    episode->wanted.is_whole |= !rows;
    for (size_t row = 0; rows && row < episode->rows; row++) {
        episode->wanted.rows[row] |= rows[row];
        episode->wanted.is_partial |= rows[row];
    }
}

static void clear(pd_resets *resets, size_t rows)
{
    if (resets->is_partial)
        memset(resets->rows, 0, rows);
    resets->is_whole = resets->is_partial = false;
}

static void send_wanted_resets(pd_episode *episode)
{
    episode->sent.is_whole |= episode->wanted.is_whole;
    episode->sent.is_partial |= episode->wanted.is_partial;
    for (size_t row = 0; episode->wanted.is_partial && row < episode->rows; row++)
        episode->sent.rows[row] |= episode->wanted.rows[row];
    clear(&episode->wanted, episode->rows);
}

bool pd_episode_fill_frame(pd_episode *episode, pd_frame *frame, pd_error *err)
{
    const pd_client *client = episode->site.model->client;

    if (pd_is_outstanding(client, episode->ticket))
        return pd_fail(err, PD_BAD_EPISODE, "the episode's last step has not been collected yet");
    if (!episode->wanted.is_whole && !episode->sent.is_whole && episode->generation != client->link.generation)
        return pd_fail(err, PD_BAD_EPISODE,
                       "the episode's state was lost with its connection; reset it to start afresh");

    /* A fresh start does not care whether the step in doubt was applied, but must not be taken for it. */
    episode->site.step += episode->wanted.is_whole && episode->is_in_doubt;
    send_wanted_resets(episode);
    episode->generation = client->link.generation;
    episode->ticket = frame->id;
    episode->is_in_doubt = true;

    frame->episode = episode->id;
    frame->step = episode->site.step;
    frame->begin = episode->sent.is_whole;
    frame->reset = (pd_span){episode->sent.rows, episode->sent.is_partial ? episode->rows : 0};
    return true;
}

void pd_episode_succeeded(pd_episode *episode)
{
    episode->site.step++;
    episode->is_in_doubt = false;
    clear(&episode->sent, episode->rows);
}

const pd_result *pd_step(pd_episode *episode, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                         pd_error *err)
{
    return pd_call_and_wait(&episode->site, &(pd_call){inputs, input_count, choice}, err);
}

pd_ticket pd_step_submit(pd_episode *episode, const pd_tensor inputs[], size_t input_count, const pd_choice *choice,
                         pd_error *err)
{
    return pd_call_submit(&episode->site, &(pd_call){inputs, input_count, choice}, err);
}

static void tell_daemon_of_end(const pd_episode *episode, pd_link *link)
{
    Pd__Wire__EndEpisode end = PD__WIRE__END_EPISODE__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(END_EPISODE, end_episode, &end);
    uint8_t body[8];

    /* Its last ticket is spent, so the reply is dropped. */
    pd_link_post(link, &(pd_frame){.id = episode->ticket,
                                   .episode = episode->id,
                                   .body = {body, pd__wire__request__pack(&request, body)}});
}

void pd_episode_close(pd_episode *episode)
{
    if (!episode)
        return;

    pd_link *link = &episode->site.model->client->link;
    pd_call_site_free(&episode->site);
    if (pd_link_is_up(link) && episode->generation == link->generation)
        tell_daemon_of_end(episode, link);
    free(episode);
}
