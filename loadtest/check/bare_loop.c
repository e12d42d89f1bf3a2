/* The yardstick for predictload's own cost: pd_predict() in a loop that measures nothing but the whole.
 *
 * Usage: bare_loop ADDRESS NAME. Prints the mean microseconds a call. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/c/predictd.h"
#include "common/clock.h"
#include "loadtest/inputs.h"

#define WARMUP_NS (50 * PD_MILLISECOND)
#define DURATION_NS (200 * PD_MILLISECOND)

enum { CALLS_PER_CLOCK = 1000 };

static double time_calls_us(pd_model *model, load_feed *feed, uint64_t least_ns)
{
    uint64_t began_ns = pd_now_ns(), calls = 0;
    pd_error error;

    while (++calls % CALLS_PER_CLOCK || pd_now_ns() - began_ns < least_ns) {
        if (!pd_predict(model, feed->tensors, feed->inputs->count, &error))
            errx(EXIT_FAILURE, "%s", error.message);
        load_feed_advance(feed);
    }
    return (double)(pd_now_ns() - began_ns) / (double)(calls - 1) / PD_MICROSECOND;
}

int main(int argc, char **argv)
{
    const load_input_options options = {.rows = 1, .free_size = 1, .seed = 1};
    load_inputs inputs;
    load_feed feed;
    pd_error error;

    if (argc != 3)
        errx(2, "usage: bare_loop ADDRESS NAME");

    pd_client *client = pd_connect(argv[1], NULL, &error);
    pd_model *model = client ? pd_model_open(client, argv[2], &error) : NULL;
    if (!model || !load_inputs_make(&inputs, &pd_model_describe(model)->signature, &options, &error))
        errx(EXIT_FAILURE, "%s", error.message);
    load_feed_init(&feed, &inputs, 0);
    time_calls_us(model, &feed, WARMUP_NS);
    printf("%.4f\n", time_calls_us(model, &feed, DURATION_NS));
    load_inputs_free(&inputs);
    pd_disconnect(client);
    return EXIT_SUCCESS;
}
