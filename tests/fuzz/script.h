/* Reads a fuzzer's input as a script of choices. Past its end, every choice is 0. */
#ifndef PD_FUZZ_SCRIPT_H
#define PD_FUZZ_SCRIPT_H

#include "common/util.h"
#include "proto/frame.h"

static inline pd_span take_bytes(pd_span *script, size_t size)
{
    const pd_span taken = {script->data, PD_MIN(size, script->size)};

    *script = (pd_span){script->data + taken.size, script->size - taken.size};
    return taken;
}

/* Little-endian, of up to 8 bytes. */
static inline uint64_t take_number(pd_span *script, size_t size)
{
    const pd_span bytes = take_bytes(script, size);
    uint64_t number = 0;

    memcpy(&number, bytes.data, bytes.size);
    return number;
}

static inline size_t take_choice(pd_span *script, size_t count)
{
    return take_number(script, 1) % count;
}

/* Two bytes of length, and then that many. */
static inline pd_span take_string(pd_span *script)
{
    return take_bytes(script, take_number(script, 2));
}

#endif
