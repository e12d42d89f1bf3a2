/* Writes the body of an inference's response.
 *
 * It is planned before the model runs, with all its memory, so that nothing can fail after a sequence has stepped. */
#ifndef PD_HTTP_ANSWER_H
#define PD_HTTP_ANSWER_H

#include "api/form.h"
#include "http/question.h"
#include "http/response.h"

typedef struct pd_answer_part pd_answer_part;

typedef struct {
    pd_http_buffer outline; /* the JSON, with empty lists */
    size_t part_count;
    pd_answer_part *parts;
    size_t next_part, done_of_part, done_of_outline;
} pd_answer;

/* Fails if the question wants an output that the form lacks. Whatever happens, clear answer->outline afterwards. */
bool pd_answer_plan(pd_answer *answer, const pd_question *question, const pd_form *form, size_t text_limit,
                    pd_http_response *response, pd_arena *arena, pd_error *err);

/* Writes a slice. True once the response is complete. */
bool pd_answer_write(pd_answer *answer, const uint8_t *outputs, pd_http_response *response);

#endif
