/* One way of calling a model: plainly, through a sampler, or in an episode.
 *
 * Its requests are alike, and so are its replies, so it keeps the last body of
 * each and neither packs nor parses them again. */
#ifndef PD_CLIENT_CALL_H
#define PD_CLIENT_CALL_H

#include "client/c/backoff.h"
#include "client/c/link.h"
#include "proto/message.h"

typedef struct {
    pd_buffer body;
    pd_tensor *inputs; /* their types and shapes */
    size_t input_count;
    uint64_t timeout_us;
    bool is_masked;
} pd_request_form;

typedef struct {
    pd_buffer body;
    pd_tensor *outputs;
    size_t output_count, data_size;
    uint64_t version;
} pd_reply_form;

/* Starts with `model` set, and zeros. */
struct pd_call_site {
    pd_model *model;
    pd_episode *episode;       /* if it is one's */
    Pd__Wire__Predict *common; /* what every request says; NULL for nothing */
    uint64_t seed, step;
    pd_request_form request;
    pd_reply_form reply;
    pd_buffer epsilons;
    pd_backoff backoff;
};

/* What a caller gives for one call. */
typedef struct {
    const pd_tensor *inputs;
    size_t input_count;
    const pd_choice *choice;
} pd_call;

/* Copies `common`. */
bool pd_call_site_set(pd_call_site *site, const Pd__Wire__Predict *common, pd_error *err);

/* Forgets its outstanding requests. */
void pd_call_site_free(pd_call_site *site);

const pd_result *pd_call_and_wait(pd_call_site *site, const pd_call *call, pd_error *err);
pd_ticket pd_call_submit(pd_call_site *site, const pd_call *call, pd_error *err);

/* Fills in the frame's body, for inputs that include any mask and epsilon. */
bool pd_request_form_fill(pd_call_site *site, const pd_tensor inputs[], size_t count, bool is_masked, pd_frame *frame,
                          pd_error *err);

/* Points the form's outputs of the slot's call site into its data. */
bool pd_reply_form_read(pd_slot *slot, pd_error *err);

/* In episode.c: around each step. */
bool pd_episode_fill_frame(pd_episode *episode, pd_frame *frame, pd_error *err);
void pd_episode_succeeded(pd_episode *episode);

#endif
