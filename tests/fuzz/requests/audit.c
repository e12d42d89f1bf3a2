#include "tests/fuzz/requests/audit.h"

#include <math.h>

#include "proto/message.h"
#include "tests/fuzz/requests/rig.h"
#include "tests/fuzz/require.h"

enum { EPISODES_FOLLOWED = 8, ROWS_FOLLOWED = 256 };

typedef struct {
    pd_frame frame;
    Pd__Wire__Request *request;
    Pd__Wire__Frame *reply;
    bool shares_id;
} exchange;

typedef struct {
    exchange *all, **by_id;
    size_t count;
    bool is_broken; /* a frame gives the daemon reason to close */
    bool was_warned;
} record;

/* What the daemon should hold for an episode. */
typedef struct {
    const Pd__Wire__Frame *last_reply;
    uint64_t step;
    bool is_known;
    float sums[ROWS_FOLLOWED * WIDTH];
} shadow;

static bool take_frame(pd_span *stream, pd_span *frame)
{
    if (stream->size < PD_FRAME_PREFIX || stream->size < pd_frame_size(stream->data))
        return false;
    *frame = (pd_span){stream->data, pd_frame_size(stream->data)};
    *stream = (pd_span){stream->data + frame->size, stream->size - frame->size};
    return true;
}

/* ---- Pairing replies with requests ---- */

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = (*(exchange *const *)a)->frame.id, second = (*(exchange *const *)b)->frame.id;

    return (first > second) - (first < second);
}

static void read_requests(record *log, pd_span sent)
{
    pd_span rest = sent, bytes;
    size_t most = 1;
    pd_error err;

    while (take_frame(&rest, &bytes))
        most++;
    require((log->all = calloc(most, sizeof *log->all)) && (log->by_id = calloc(most, sizeof *log->by_id)));
    for (exchange *next = log->all; take_frame(&sent, &bytes); next = log->all + log->count) {
        if (!pd_frame_read(&next->frame, PD_REQUEST, bytes.data, &err)) {
            log->is_broken = true;
            break;
        }
        next->request = pd__wire__request__unpack(NULL, next->frame.body.size, next->frame.body.data);
        log->by_id[log->count++] = next;
    }
    qsort(log->by_id, log->count, sizeof *log->by_id, compare_ids);
    for (size_t i = 1; i < log->count; i++)
        if (compare_ids(&log->by_id[i - 1], &log->by_id[i]) == 0)
            log->by_id[i - 1]->shares_id = log->by_id[i]->shares_id = true;
}

static exchange *find_unanswered(const record *log, uint64_t id)
{
    exchange key = {.frame.id = id}, *pointer = &key;
    exchange **found = bsearch(&pointer, log->by_id, log->count, sizeof *log->by_id, compare_ids);

    while (found && found > log->by_id && found[-1]->frame.id == id)
        found--;
    for (; found && found < log->by_id + log->count && (*found)->frame.id == id; found++)
        if (!(*found)->reply)
            return *found;
    return NULL;
}

static void read_replies(record *log, pd_span received, ending end)
{
    for (pd_span bytes; take_frame(&received, &bytes);) {
        Pd__Wire__Frame *reply =
            pd__wire__frame__unpack(NULL, bytes.size - PD_FRAME_PREFIX, bytes.data + PD_FRAME_PREFIX);
        require(reply && reply->body_case == PD__WIRE__FRAME__BODY_REPLY);

        bool is_warning = reply->id == 0 && reply->reply->kind_case == PD__WIRE__REPLY__KIND_ERROR;
        exchange *asked = is_warning ? NULL : find_unanswered(log, reply->id);
        require(asked || is_warning);
        log->was_warned |= is_warning;
        if (asked)
            asked->reply = reply;
        else
            pd__wire__frame__free_unpacked(reply, NULL);
    }
    require(received.size == 0 || end == CUT_OFF);
}

/* Whether it can be told which reply is this request's. */
static bool is_distinct(const exchange *one)
{
    return !one->shares_id && one->frame.id != 0;
}

static void require_answers(const record *log, ending end)
{
    bool has_stopped = false;

    require(end != DISMISSED || log->was_warned);
    require(end != STILL_OPEN || !log->is_broken);
    for (const exchange *one = log->all; end != CUT_OFF && one < log->all + log->count; one++) {
        require(one->reply || one->frame.id == 0 || (end != STILL_OPEN && log->was_warned));

        /* A step's body is read at its turn, so later requests may be accepted before it proves malformed. */
        require(!has_stopped || !one->reply || !is_distinct(one));
        has_stopped |= !one->reply && is_distinct(one) && !one->frame.episode;
    }
}

static bool shows_token(const Pd__Wire__Request *request)
{
    for (size_t i = 0; request && request->kind_case == PD__WIRE__REQUEST__KIND_AUTHENTICATE && i < TOKENS; i++)
        if (strcmp(request->authenticate->token, rig_tokens[i]) == 0)
            return true;
    return false;
}

/* ---- Checking predictions ---- */

static float element(const uint8_t *data, size_t index)
{
    float value;

    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}

static void require_scaled(const exchange *one, const void *values, size_t count, size_t copies)
{
    model_kind kind = model_named(one->request->predict->model);
    float factor = model_factor(kind, one->reply->reply->prediction->fingerprint);

    require(one->reply->data.len == count * copies * sizeof factor);
    for (size_t i = 0; i<count * copies; i += copies> 1 ? 509 : 1) {
        float got = element(one->reply->data.data, i), wanted = element(values, i / copies) * factor;
        require(got == wanted || (isnan(got) && isnan(wanted)));
    }
}

static bool is_plain(const Pd__Wire__Predict *predict)
{
    return !predict->sampling && predict->n_inputs == 1 && predict->inputs[0]->dtype == PD__WIRE__DATA_TYPE__FLOAT32 &&
           model_named(predict->model) != POLICY;
}

static void check_step(shadow *episode, const exchange *one)
{
    const pd_frame *frame = &one->frame;
    const ProtobufCBinaryData *data = &one->reply->data, *before = episode->step ? &episode->last_reply->data : NULL;
    size_t count = frame->data.size / sizeof(float);

    if (before && frame->step == episode->step) {
        require(pd_span_equal((pd_span){data->data, data->len}, (pd_span){before->data, before->len}));
        return;
    }
    require(frame->begin ? frame->step > episode->step : before && frame->step == episode->step + 1);
    episode->step = frame->step;
    episode->last_reply = one->reply;
    episode->is_known = (frame->begin || episode->is_known) && is_plain(one->request->predict) &&
                        model_named(one->request->predict->model) == TOTAL && count <= PD_COUNT(episode->sums);
    if (!episode->is_known)
        return;
    for (size_t i = 0; i < count; i++) {
        bool is_reset = frame->begin || (frame->reset.size > 0 && frame->reset.data[i / WIDTH]);
        episode->sums[i] = (is_reset ? 0 : episode->sums[i]) + element(frame->data.data, i);
    }
    require_scaled(one, episode->sums, count, 1);
}

static void check_predictions(const record *log)
{
    shadow episodes[EPISODES_FOLLOWED] = {0};
    bool has_lost_track[EPISODES_FOLLOWED] = {false};

    for (const exchange *one = log->all; one < log->all + log->count; one++) {
        uint64_t id = one->frame.episode;
        bool is_followed =
            id > 0 && id < EPISODES_FOLLOWED && !(has_lost_track[id] |= !one->reply || !is_distinct(one));

        if (!one->reply || !is_distinct(one) || one->reply->reply->kind_case == PD__WIRE__REPLY__KIND_ERROR)
            continue;
        require(one->request);

        bool is_prediction = one->request->kind_case == PD__WIRE__REQUEST__KIND_PREDICT;
        require(is_prediction == (one->reply->reply->kind_case == PD__WIRE__REPLY__KIND_PREDICTION));
        if (is_followed && is_prediction)
            check_step(&episodes[id], one);
        else if (is_followed && one->request->kind_case == PD__WIRE__REQUEST__KIND_END_EPISODE)
            episodes[id].step = 0;
        else if (id == 0 && is_prediction && is_plain(one->request->predict))
            require_scaled(one, one->frame.data.data, one->frame.data.size / sizeof(float),
                           model_named(one->request->predict->model) == FAN ? FAN_WIDTH : 1);
    }
}

void audit(pd_span sent, pd_span received, ending end, bool needs_token)
{
    record log = {0};

    read_requests(&log, sent);
    read_replies(&log, received, end);
    require_answers(&log, end);
    for (size_t i = 0; needs_token && i < log.count; i++)
        require(!log.all[i].reply || log.all[i].frame.id == 0 || shows_token(log.all[0].request));
    check_predictions(&log);
    for (size_t i = 0; i < log.count; i++) {
        pd__wire__request__free_unpacked(log.all[i].request, NULL);
        pd__wire__frame__free_unpacked(log.all[i].reply, NULL);
    }
    free(log.all);
    free(log.by_id);
}
