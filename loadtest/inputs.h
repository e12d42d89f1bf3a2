/* The tensors that requests carry: random ones, or the user's.
 *
 * Each input is a window that slides along one buffer, so a request costs no
 * copy and no random number, yet differs from the one before it.
 *
 * Threads: inputs never change once made. Each thread reads them through a feed of its own. */
#ifndef LOAD_INPUTS_H
#define LOAD_INPUTS_H

#include "client/ctl/tensor_file/tensor_file.h"
#include "common/arena.h"

typedef struct {
    uint64_t rows;        /* in a request */
    uint64_t free_size;   /* of a free dimension other than the first */
    uint64_t max_integer; /* for types wider than a byte, which are usually indices */
    uint64_t seed;
    size_t file_count; /* 0 for random inputs */
    char *files[PD_MAX_PORTS];
} load_input_options;

typedef struct {
    size_t count;
    uint64_t rows;
    pd_tensor first[PD_MAX_PORTS];
    size_t step[PD_MAX_PORTS]; /* bytes from one window to the next */
    size_t windows[PD_MAX_PORTS];

    pd_given_inputs given; /* holds the elements of files */
    pd_arena arena;        /* holds random ones */
} load_inputs;

bool load_inputs_make(load_inputs *inputs, const pd_signature *signature, const load_input_options *options,
                      pd_error *err);

/* Needed after a failure too. Accepts zeros. */
void load_inputs_free(load_inputs *inputs);

typedef struct {
    const load_inputs *inputs;
    size_t window[PD_MAX_PORTS];
    pd_tensor tensors[PD_MAX_PORTS]; /* the next request's */
} load_feed;

void load_feed_init(load_feed *feed, const load_inputs *inputs, uint64_t thread);

static inline void load_feed_advance(load_feed *feed)
{
    const load_inputs *inputs = feed->inputs;

    for (size_t i = 0; i < inputs->count; i++) {
        if (++feed->window[i] == inputs->windows[i])
            feed->window[i] = 0;
        feed->tensors[i].data = (const uint8_t *)inputs->first[i].data + feed->window[i] * inputs->step[i];
    }
}

#endif
