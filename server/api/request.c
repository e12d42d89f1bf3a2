#include "api/request.h"

#include "common/unpack.h"

typedef struct {
    pd_bytes left;
    bool ran_out;
} budget;

static void *take(void *context, size_t size)
{
    budget *scratch = context;
    uint8_t *start = scratch->left.data;

    size = pd_round_up(size, alignof(max_align_t));
    if (size > scratch->left.size) {
        scratch->ran_out = true;
        return NULL;
    }
    scratch->left = (pd_bytes){start + size, scratch->left.size - size};
    return start;
}

static void leave(void *context, void *memory)
{
}

const Pd__Wire__Request *pd_request_unpack(const pd_request *request, pd_error *err)
{
    const pd_span body = request->frame.body;
    budget scratch = {.left = request->session->api->scratch,
                      .ran_out = body.size > request->session->api->scratch.size};
    ProtobufCAllocator allocator = {take, leave, &scratch};
    const bool is_sound = !scratch.ran_out && pd_is_sound_message(&pd__wire__request__descriptor,
                                                                  (pd_bytes){(uint8_t *)body.data, body.size});
    const Pd__Wire__Request *message = is_sound ? pd__wire__request__unpack(&allocator, body.size, body.data) : NULL;

    if (scratch.ran_out)
        pd_fail(err, PD_PROTOCOL, "malformed frame: its request is too large; tensors belong in Frame.data");
    else if (!message)
        pd_fail(err, PD_PROTOCOL, "malformed frame: its request is not a Request message of predictd.proto");
    return message;
}
