#include "tests/fuzz/requests/compose.h"

#include "common/tensor.h"
#include "proto/message.h"
#include "tests/fuzz/requests/rig.h"
#include "tests/fuzz/script.h"

enum { TIMED = 1, SEEDED = 2, SAMPLED = 4, HURRIED = 8, CONVERTED = 16, REPEATED = 32, PAIRED = 64, MANY_ROWS = 128 };
enum { BEGINS = 1, RESETS = 2, AGAIN = 4, SKIPS = 8 };

/* Small whole numbers as floats, so that sums are exact. */
static pd_span some_data(size_t offset, size_t size)
{
    static float values[MAX_FRAME / sizeof(float) + 512];

    for (size_t i = 0; values[PD_COUNT(values) - 1] == 0; i++)
        values[i] = (float)(1 + i * i % 251);
    return (pd_span){(const uint8_t *)(values + offset), PD_MIN(size, (size_t)MAX_FRAME + 64)};
}

static void choose_step(peer *self, pd_span *script, pd_frame *frame, size_t rows)
{
    static const uint8_t resets[1024] = {1, 0, 0, 1, 0, 1};
    size_t episode = take_choice(script, PEER_EPISODES), how = take_number(script, 1);

    self->steps[episode] += how & AGAIN ? 0 : how & SKIPS ? 2 : 1;
    frame->episode = 1 + episode;
    frame->step = self->steps[episode];
    frame->begin = how & BEGINS || frame->step == 1;
    frame->reset = (pd_span){resets + (how >> 6), how & RESETS ? PD_MIN(rows, (size_t)1000) : 0};
}

/* `sampling` comes with a head, which it may lose. */
static void choose_sampling(pd_span *script, Pd__Wire__Sampling *sampling)
{
    static uint32_t sizes[] = {1, 3};
    static float log_std;
    Pd__Wire__Head *head = sampling->head;
    size_t how = take_number(script, 1);

    head->kind = (Pd__Wire__Head__Kind)(how & 7);
    head->sizes = sizes;
    head->n_sizes = head->kind == PD__WIRE__HEAD__KIND__MULTI_DISCRETE ? PD_COUNT(sizes) : 0;
    head->log_std = &log_std;
    head->n_log_std = head->kind >= PD__WIRE__HEAD__KIND__GAUSSIAN;
    sampling->head = head->kind ? head : NULL;
    sampling->deterministic = (how & 8) != 0;
}

static pd_shape choose_shape(pd_span *script, model_kind kind, bool has_many_rows)
{
    int64_t rows = has_many_rows ? (int64_t)take_number(script, 2) : (int64_t)(1 + take_choice(script, 8)) % 8;

    return (pd_shape){2, {rows, kind == FREE ? (int64_t)take_number(script, 1) : kind == FAN ? 1 : WIDTH}};
}

void compose_prediction(peer *self, pd_span *script)
{
    Pd__Wire__Predict predict = PD__WIRE__PREDICT__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(PREDICT, predict, &predict);
    Pd__Wire__Sampling sampling = {PROTOBUF_C_MESSAGE_INIT(&pd__wire__sampling__descriptor),
                                   &(Pd__Wire__Head)PD__WIRE__HEAD__INIT};
    Pd__Wire__StatePair pair = {PROTOBUF_C_MESSAGE_INIT(&pd__wire__state_pair__descriptor), "x", "y"}, *pairs = &pair;
    Pd__Wire__Episode episode = PD__WIRE__EPISODE__INIT;
    Pd__Wire__Tensor input, *inputs = &input;
    model_kind kind = take_choice(script, MODELS);
    size_t how = take_number(script, 1);
    const pd_shape shape = choose_shape(script, kind, how & MANY_ROWS);
    pd_dtype dtype = how & CONVERTED ? take_choice(script, 15) : PD_FLOAT32;
    pd_frame frame = {.data = some_data(take_number(script, 1), pd_shape_count(&shape) * pd_dtype_size(dtype))};

    pd_tensor_to_wire(dtype, &shape, &input);
    predict.model = (char *)model_names[kind];
    predict.inputs = &inputs;
    predict.n_inputs = !(how & PAIRED);
    predict.timed = (how & TIMED) != 0;
    predict.seeded = (how & SEEDED) != 0;
    predict.timeout_us = how & HURRIED ? take_number(script, 1) : 0;
    if (how & SAMPLED)
        choose_sampling(script, predict.sampling = &sampling);
    if (how & PAIRED || kind == TOTAL) {
        episode = (Pd__Wire__Episode){episode.base, (uint32_t)shape.dims[0], !predict.n_inputs, &pairs};
        predict.episode = &episode;
        frame.data.size *= predict.n_inputs;
        choose_step(self, script, &frame, episode.rows);
    }
    for (size_t left = how & REPEATED && !(how & MANY_ROWS) ? take_number(script, 1) : 0; left > 0; left--) {
        peer_write_request(self, frame, &request);
        if (frame.episode)
            frame.step = ++self->steps[frame.episode - 1];
    }
    peer_write_request(self, frame, &request);
}

void compose_other(peer *self, pd_span *script)
{
    const ProtobufCMessageDescriptor *type = &pd__wire__request__descriptor;
    const ProtobufCFieldDescriptor *kind = &type->fields[1 + take_choice(script, type->n_fields - 1)];
    const char *name = kind->id == PD__WIRE__REQUEST__KIND_AUTHENTICATE ? rig_tokens[take_choice(script, TOKENS)]
                                                                        : model_names[take_choice(script, MODELS)];
    size_t episode = take_choice(script, PEER_EPISODES + 1), length = strlen(name);
    uint8_t body[16] = {(uint8_t)(kind->id << 3 | 2), (uint8_t)(2 + length), 1 << 3 | 2, (uint8_t)length};

    /* Those that take a model or a token have it as their first field. */
    memcpy(body + 4, name, length + 1);
    peer_write_frame(
        self, (pd_frame){.body = {body, 4 + length}, .data = some_data(0, take_choice(script, 6)), .episode = episode});
}

void compose_envelope(peer *self, pd_span *script)
{
    pd_frame frame = {.episode = take_choice(script, PEER_EPISODES + 1)};

    frame.step = take_number(script, 1);
    frame.begin = take_choice(script, 2);
    frame.body = take_string(script);
    frame.data = take_string(script);
    peer_write_frame(self, frame);
}
