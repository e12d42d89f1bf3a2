/* What the parts of libpredictd share. */
#ifndef PD_CLIENT_H
#define PD_CLIENT_H

#include "client/c/link.h"
#include "common/arena.h"
#include "proto/message.h"

/* What a reply's body says, kept because the next one usually says the same. */
typedef struct {
    pd_buffer body;
    pd_tensor *outputs;
    size_t output_count, data_size;
    uint64_t version;
} pd_reply_form;

/* A request's packed body, kept for as long as the inputs' types and shapes stay the same. */
typedef struct {
    pd_buffer body;
    pd_tensor *inputs;
    size_t input_count;
    uint64_t timeout_us;
} pd_request_form;

struct pd_model {
    pd_client *client;
    uint64_t generation; /* of the connection on which its identity was last checked */
    pd_request_form request;
    pd_reply_form reply;
    pd_model_info info;
    pd_arena arena; /* holds what `info` points to */
    pd_model *prev, *next;
};

struct pd_client {
    pd_link link;
    pd_model *models;
    pd_result result;
    pd_buffer result_data;
    pd_arena scratch; /* holds the last list or status */
};

/* Makes a new connection if the last one is gone. */
bool pd_client_connect(pd_client *client, pd_patience *patience, pd_error *err);

/* Whether a call that just failed should be made once more: it went to a connection
 * older than itself, whose daemon may have been replaced by another since. */
bool pd_client_should_retry(pd_client *client, uint64_t generation_before, const pd_error *err);

/* One round trip for anything but a prediction. The caller frees the reply. */
Pd__Wire__Reply *pd_client_ask(pd_client *client, const Pd__Wire__Request *request, Pd__Wire__Reply__KindCase expected,
                               pd_error *err);

bool pd_request_pack(const Pd__Wire__Request *request, pd_buffer *body, pd_error *err);

/* Checks that the present connection's daemon serves what the handle knows. */
bool pd_model_check(pd_model *model, pd_error *err);

/* Notes the version that a reply came from. */
void pd_model_follow(pd_model *model, uint64_t version, uint64_t created_us);

#endif
