/* What an inference request asks: its JSON, turned into a Predict of the daemon's own protocol. Whether that suits the
 * model is for the shared handlers to say. */
#ifndef PD_HTTP_QUESTION_H
#define PD_HTTP_QUESTION_H

#include "http/parser.h"
#include "proto/message.h"

typedef struct {
    const char *name;
    pd_dtype dtype;
    pd_shape shape;
    size_t size; /* of its elements */
    bool is_binary;
    const char *source; /* in the body: its elements, or its list */
} pd_given_input;

typedef struct {
    char *name;
    bool is_binary;
} pd_wanted_output;

/* A step's place in its sequence. */
typedef struct {
    char *name; /* as errors quote it; NULL outside a sequence */
    bool is_start, is_end;
} pd_sequence_mark;

/* Starts as zeros. */
typedef struct {
    char *id;
    pd_frame frame; /* with the size of its data, but not the data */
    pd_sequence_mark sequence;

    size_t input_count;
    pd_given_input *inputs;
    bool has_lists;

    size_t output_count; /* 0 for all */
    pd_wanted_output *outputs;
    bool wants_binary; /* unless an output says otherwise */
} pd_question;

/* What it points to lives in the arena, or in the body. */
bool pd_question_read(pd_question *question, const char *model, const pd_http_body *body, pd_http_parser *parser,
                      pd_arena *arena, pd_error *err);

#endif
