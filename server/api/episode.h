/* A connection's episodes: their state, and the order of their steps.
 *
 * One step of an episode is served at a time, and later ones wait their turn.
 * A step writes the next state beside the present one, so a failure changes
 * nothing. The last reply is kept, so a repeated step is never applied twice. */
#ifndef PD_EPISODE_H
#define PD_EPISODE_H

#include "api/form.h"

/* Takes a request that names an episode, and serves it when its turn comes. */
void pd_episode_receive(pd_request *request);

/* Gives the job its state, with the request's resets applied. */
bool pd_episode_begin_step(const pd_request *request, const pd_form *form, pd_job *job, pd_error *err);

/* After the job has succeeded. */
void pd_episode_commit_step(const pd_request *request, const pd_form *form, const pd_job *job);

/* Once the request is answered, however that went: the next may then be served. */
void pd_episode_end_turn(const pd_request *request);

/* Answers EndEpisode. */
bool pd_episode_end(const pd_request *request, pd_error *err);

/* For a session that owes nothing. */
void pd_episodes_free(pd_session *session);

#endif
