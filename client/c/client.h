/* What the parts of libpredictd share. */
#ifndef PD_CLIENT_H
#define PD_CLIENT_H

#include "client/c/call.h"
#include "client/c/pieces.h"
#include "common/arena.h"

struct pd_model {
    pd_client *client;
    uint64_t generation; /* of the connection on which its identity was last checked */
    pd_call_site site;
    pd_model_info info;
    pd_arena arena; /* holds what `info` points to */
    bool is_record; /* no caller's handle, but the client's own note of what it last published */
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
Pd__Wire__Reply *pd_client_ask(pd_client *client, const Pd__Wire__Request *request, Pd__Wire__Reply__KindCase expected,
                               pd_patience *patience, pd_error *err);

/* Its two halves, with no second try: connecting unless it is connected, and asking on that connection alone.
 * `data` may be NULL. */
bool pd_client_reach(pd_client *client, pd_patience *patience, pd_error *err);
Pd__Wire__Reply *pd_exchange(pd_link *link, const Pd__Wire__Request *request, const pd_pieces *data,
                             Pd__Wire__Reply__KindCase expected, pd_patience *patience, pd_error *err);

bool pd_message_pack(const ProtobufCMessage *message, pd_buffer *packed, pd_error *err);

/* Copies a list out of its message, into the arena. */
const pd_model_list *pd_model_list_read(const Pd__Wire__ModelList *wire, pd_arena *arena, pd_error *err);

const pd_model_info *pd_ask_for_model(pd_client *client, const char *name, pd_arena *arena, pd_patience *patience,
                                      pd_error *err);

/* A blank handle, which the client owns. */
pd_model *pd_model_add(pd_client *client, pd_error *err);

/* Checks that `found` is `known`, or a later version of it. */
bool pd_check_succeeds(const pd_model_info *found, const pd_identity *known, pd_error *err);

/* Checks that the present connection's daemon serves what the handle knows. */
bool pd_model_check(pd_model *model, pd_patience *patience, pd_error *err);

/* The latest version of `name` that the client has published or has a handle on; NULL for none. */
const pd_identity *pd_latest_known(const pd_client *client, const char *name);

/* Checks that the present connection's daemon serves `known`, or a later version of it. */
bool pd_check_served(pd_client *client, const char *name, const pd_identity *known, pd_patience *patience,
                     pd_error *err);

/* Add to what the client knows, and take that back. */
bool pd_record_published(pd_client *client, const pd_model_info *info, pd_error *err);
void pd_forget_published(pd_client *client, const char *name);

/* Notes the version that a reply came from. */
void pd_model_follow(pd_model *model, const Pd__Wire__Prediction *prediction);

#endif
