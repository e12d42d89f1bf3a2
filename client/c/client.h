/* What the parts of libpredictd share. */
#ifndef PD_CLIENT_H
#define PD_CLIENT_H

#include "client/c/call.h"
#include "common/arena.h"

struct pd_model {
    pd_client *client;
    uint64_t generation; /* of the connection on which its identity was last checked */
    pd_call_site site;
    pd_model_info info;
    pd_arena arena; /* holds what `info` points to */
    pd_model *prev, *next;
};

struct pd_client {
    pd_link link;
    pd_model *models;
    uint64_t last_episode;
    pd_result result;
    pd_buffer result_data;
    pd_arena scratch; /* holds the last list or status */
    pd_arena secrets; /* holds the options' token and its file */
};

/* Whether a call that just failed with *err should be made again: its daemon
 * has stopped or died, and another may have taken its place. */
bool pd_client_should_retry(pd_client *client, pd_patience *patience, pd_error *err);

/* One round trip for anything but a prediction. The caller frees the reply. */
Pd__Wire__Reply *pd_client_ask(pd_client *client, const Pd__Wire__Request *request, pd_span data,
                               Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err);

/* The same, with no second try. */
Pd__Wire__Reply *pd_client_ask_once(pd_client *client, const Pd__Wire__Request *request, pd_span data,
                                    Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err);

bool pd_message_pack(const ProtobufCMessage *message, pd_buffer *packed, pd_error *err);

/* Copies a list out of its message, into the arena. */
const pd_model_list *pd_model_list_read(const Pd__Wire__ModelList *wire, pd_arena *arena, pd_error *err);

/* Checks that the present connection's daemon serves what the handle knows. */
bool pd_model_check(pd_model *model, pd_patience *patience, pd_error *err);

/* Notes the version that a reply came from. */
void pd_model_follow(pd_model *model, const Pd__Wire__Prediction *prediction);

#endif
