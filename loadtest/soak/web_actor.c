#include "loadtest/soak/web_actor.h"

#include <inttypes.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/c/dial.h"
#include "common/util.h"

#define LENGTH_HEADER "Content-Length:"
enum { TURNS_PER_CONNECTION = 50, ROWS_MAX = 32, VALUES_MAX = ROWS_MAX * 16, TEXT_MAX = 16384 };

static bool connect_stream(soak_web_actor *actor, pd_error *err)
{
    pd_address place = *actor->address;

    place.carrier = PD_TCP;

    int fd = pd_dial(&place, 0, err); /* with a time-out, SIGSTOP would interrupt its calls */
    if (fd < 0)
        return false;
    actor->mix->connections++;
    if ((actor->stream = fdopen(fd, "r")))
        return true;
    close(fd);
    return pd_fail_memory(err);
}

static void hang_up(soak_web_actor *actor)
{
    if (actor->stream)
        fclose(actor->stream);
    actor->stream = NULL;
}

static bool fail_lost(pd_error *err)
{
    return pd_fail(err, PD_UNAVAILABLE, "the connection was lost");
}

static bool send_request(soak_web_actor *actor, const soak_question *question, const float *values,
                         const char *parameters, pd_error *err)
{
    const soak_model *model = &soak_models[question->kind];
    char body[TEXT_MAX], *end = body;

    end += sprintf(end, "{\"parameters\":{%s},\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",", parameters);
    end += sprintf(end, "\"shape\":[%zu,%zu],\"data\":", question->rows, model->widths[0]);
    for (size_t i = 0; i < question->rows * model->widths[0]; i++)
        end += sprintf(end, "%c%d", i ? ',' : '[', (int)values[i]);
    end += sprintf(end, "]}]}");
    return dprintf(fileno(actor->stream),
                   "POST /v2/models/%s/infer HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n" LENGTH_HEADER
                   " %td\r\n\r\n%s",
                   model->name, actor->mix->token, end - body, body) > 0 ||
           fail_lost(err);
}

static bool read_response(FILE *stream, char body[TEXT_MAX], pd_error *err)
{
    size_t length = 0;

    if (!fgets(body, TEXT_MAX, stream))
        return fail_lost(err);

    long status = strtol(body + strcspn(body, " "), NULL, 10);
    while (fgets(body, TEXT_MAX, stream) && *body != '\r')
        if (strncasecmp(body, LENGTH_HEADER, strlen(LENGTH_HEADER)) == 0)
            length = strtoul(body + strlen(LENGTH_HEADER), NULL, 10);
    if (feof(stream) || length >= TEXT_MAX || fread(body, 1, length, stream) != length)
        return fail_lost(err);
    body[length] = '\0';
    return status == 200 || pd_fail(err, status == 503 ? PD_UNAVAILABLE : PD_PROTOCOL, "status %ld: %s", status, body);
}

static bool check_response(soak_web_actor *actor, const soak_question *question, const char *body, pd_error *err)
{
    json_object *response = json_tokener_parse(body), *data = NULL;
    float values[VALUES_MAX];
    soak_answer answer = {json_object_get_uint64(json_object_object_get(response, "model_version")), .values = values};

    if (json_pointer_get(response, "/outputs/0/data", &data) == 0 && json_object_is_type(data, json_type_array))
        answer.count = PD_MIN(json_object_array_length(data), PD_COUNT(values));
    for (size_t i = 0; i < answer.count; i++)
        values[i] = (float)json_object_get_double(json_object_array_get_idx(data, i));
    json_object_put(response);
    return soak_accept(actor->mix, PD_HTTP, question, &answer, err);
}

static bool exchange(soak_web_actor *actor, const soak_question *question, const float *values, const char *parameters,
                     pd_error *err)
{
    char body[TEXT_MAX];
    bool ok = (actor->stream || connect_stream(actor, err)) && send_request(actor, question, values, parameters, err) &&
              read_response(actor->stream, body, err) && check_response(actor, question, body, err);

    if (!ok || soak_choose(actor->mix, 2 * TURNS_PER_CONNECTION) == 0)
        hang_up(actor);
    return ok;
}

static bool step(soak_web_actor *actor, pd_error *err)
{
    bool begins = actor->state.steps_left == 0;
    soak_question question;
    char parameters[128];

    if (begins) {
        soak_begin_episode(actor->mix, &actor->state);
        actor->sequence = 1 + soak_choose(actor->mix, INT64_MAX);
    }

    const float *values = soak_ask_step(actor->mix, &actor->state, &question);
    snprintf(parameters, sizeof parameters,
             "\"sequence_id\":%" PRIu64 ",\"sequence_rows\":%zu,\"sequence_start\":%s,\"sequence_end\":%s",
             actor->sequence, question.rows, begins ? "true" : "false", actor->state.steps_left ? "false" : "true");
    return exchange(actor, &question, values, parameters, err);
}

bool soak_web_actor_turn(soak_web_actor *actor, pd_error *err)
{
    soak_question question = soak_ask(actor->mix);

    question.rows = PD_MIN(question.rows, (size_t)ROWS_MAX);
    if ((question.kind == SOAK_POLICY || exchange(actor, &question, question.x, "", err)) && step(actor, err))
        return true;
    actor->state.steps_left = 0;
    return false;
}

void soak_web_actor_leave(soak_web_actor *actor)
{
    pd_error ignored;

    if (actor->state.steps_left > 0) {
        actor->state.steps_left = 1;
        step(actor, &ignored);
    }
    hang_up(actor);
}
