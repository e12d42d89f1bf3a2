/* One inference, from its body to its response. Lists are read and written in slices, between which others are served.
 */
#ifndef PD_HTTP_INFERENCE_H
#define PD_HTTP_INFERENCE_H

#include "http/answer.h"
#include "http/elements.h"
#include "http/route.h"
#include "http/sequence.h"

typedef enum {
    PD_INFERENCE_RECEIVING,
    PD_INFERENCE_READING,
    PD_INFERENCE_WAITING, /* for the model; it cannot be freed */
    PD_INFERENCE_WRITING,
    PD_INFERENCE_OVER, /* the response is complete */
} pd_inference_stage;

/* What an inference borrows. */
typedef struct {
    pd_session *session; /* of its connection, which is nudged when the waiting ends */
    pd_sequences *sequences;
    pd_http_parser *parser;
    pd_http_response *response;
} pd_inference_setup;

typedef struct {
    pd_inference_setup setup;
    pd_inference_stage stage;
    pd_arena arena;
    const char *model;
    uint64_t version; /* 0 for any */
    pd_http_body body;
    pd_question question;

    pd_http_buffer inputs; /* unless they are all binary, and used where they lie */
    size_t next_input, done_of_input;
    pd_list_reader list;

    pd_form_check check;
    pd_http_call call;
    pd_sequence_step step;
    pd_answer answer;
} pd_inference;

pd_inference *pd_inference_make(const pd_inference_setup *setup, const pd_http_target *target, const pd_http_head *head,
                                pd_error *err);

/* After a failure, it ignores the rest. */
void pd_inference_receive(pd_inference *inference, const char *bytes, size_t size);

/* Once the body has come. Does a slice of work, if it has any. */
void pd_inference_advance(pd_inference *inference);

/* When its connection's session is flushed. */
void pd_inference_collect(pd_inference *inference);

/* Accepts NULL. */
void pd_inference_free(pd_inference *inference);

#endif
