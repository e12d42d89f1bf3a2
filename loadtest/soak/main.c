/* soak-driver: a mixed load on a daemon that serves the models of models.py, with every answer checked. */
#include <argp.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "loadtest/quantity.h"
#include "loadtest/soak/actor.h"
#include "loadtest/soak/publisher.h"
#include "loadtest/soak/web_actor.h"
#include "proto/token.h"

#define REPORT_EVERY_NS (100 * PD_MILLISECOND)
enum { ADDRESSES_MAX = 4, ACTORS_EACH = 3, REST_MS = 50, RETRY_MS = 5 };

typedef struct {
    soak_mix mix;
    pd_address addresses[ADDRESSES_MAX];
    size_t address_count;
    pd_tokens tokens;
    uint64_t rate;
    bool survives;

    soak_actor actors[ADDRESSES_MAX][ACTORS_EACH];
    soak_web_actor web_actors[ADDRESSES_MAX];
    soak_publisher publisher;
    uint64_t began_ns, reported_ns, losses;
} driver;

static const char about[] = "Runs until its standard input ends, or anything goes wrong. Reports its counts as a line "
                            "of JSON every 100 ms.";

static const struct argp_option flags[] = {
    {"rate", 'r', "PER_SECOND", 0, "Rests whenever it is ahead of this"},
    {"publish-every", 'p', "TIME", 0, "Publishes new weights through the first address"},
    {"token-file", 't', "FILE", 0, "For TCP and HTTP"},
    {"seed", 's', "N", 0, "Chooses the requests"},
    {"survive", 'v', NULL, 0, "Counts a daemon's going as a loss, and tries again"},
    {0},
};

static bool set_flag(driver *self, int key, const char *text, pd_error *err)
{
    self->survives |= key == 'v';
    if (key == 't')
        return pd_tokens_read(text, &self->tokens, err);
    if (key == 'r' || key == 's')
        return load_parse_count(text, 1, UINT32_MAX, key == 'r' ? &self->rate : &self->mix.seed, err);
    if (key == 'p')
        return load_parse_time(text, true, &self->publisher.every_ns, err);
    if (key == ARGP_KEY_NO_ARGS || (key == ARGP_KEY_ARG && self->address_count == ADDRESSES_MAX))
        return pd_fail(err, PD_BAD_SETTING, "give 1 to %d addresses", ADDRESSES_MAX);
    return key != ARGP_KEY_ARG || pd_address_parse(text, &self->addresses[self->address_count++], err);
}

static error_t on_key(int key, char *text, struct argp_state *state)
{
    pd_error err;

    if (!set_flag(state->input, key, text, &err))
        argp_error(state, "%s", err.message);
    return 0;
}

static uint64_t total_answers(const soak_mix *mix)
{
    return mix->answers[PD_SHM] + mix->answers[PD_UNIX] + mix->answers[PD_TCP] + mix->answers[PD_HTTP];
}

static void report(driver *self)
{
    const soak_mix *mix = &self->mix;

    self->reported_ns = pd_now_ns();
    printf("{\"requests\": %" PRIu64 ", \"shm\": %" PRIu64 ", \"unix\": %" PRIu64 ", \"tcp\": %" PRIu64
           ", \"http\": %" PRIu64 ", \"rows\": %" PRIu64 ", \"episodes\": %" PRIu64 ", \"connections\": %" PRIu64
           ", \"publishes\": %" PRIu64 ", \"losses\": %" PRIu64 "}\n",
           total_answers(mix), mix->answers[PD_SHM], mix->answers[PD_UNIX], mix->answers[PD_TCP], mix->answers[PD_HTTP],
           mix->rows, mix->episodes, mix->connections, self->publisher.count, self->losses);
    fflush(stdout);
}

static bool may_go_on(driver *self, const pd_address *address, pd_error *err)
{
    pd_error_prefix(err, "%s", address->text);
    self->losses++;
    return self->survives && (err->code == PD_UNAVAILABLE || err->code == PD_BAD_EPISODE);
}

static bool take_turns(driver *self, size_t place, pd_error *err)
{
    const pd_address *address = &self->addresses[place];

    if (address->carrier == PD_HTTP)
        return soak_web_actor_turn(&self->web_actors[place], err) || may_go_on(self, address, err);
    for (soak_actor *actor = self->actors[place]; actor < self->actors[place] + ACTORS_EACH; actor++) {
        if (soak_actor_turn(actor, err))
            continue;
        soak_actor_hang_up(actor);
        if (!may_go_on(self, address, err))
            return false;
    }
    return true;
}

/* Long rests, since after a short one the daemon would still be polling. */
static int rest_ms(const driver *self, uint64_t losses_before)
{
    double seconds = (double)(pd_now_ns() - self->began_ns) / PD_SECOND;

    if (self->rate > 0 && (double)total_answers(&self->mix) > seconds * (double)self->rate)
        return REST_MS;
    return self->losses > losses_before ? RETRY_MS : 0;
}

static bool run(driver *self, pd_error *err)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    uint64_t losses_before;

    self->began_ns = pd_now_ns();
    do {
        alarm(SOAK_TIMEOUT_US / 1000000);
        losses_before = self->losses;
        for (size_t place = 0; place < self->address_count; place++)
            if (!take_turns(self, place, err))
                return false;
        if (pd_now_ns() - self->reported_ns >= REPORT_EVERY_NS)
            report(self);
    } while (!self->publisher.is_over && poll(&input, 1, rest_ms(self, losses_before)) <= 0);
    return true;
}

static bool run_with_publisher(driver *self, pd_error *err)
{
    pd_error ignored;

    self->publisher.mix = &self->mix;
    self->publisher.address = self->addresses;
    if (!soak_publisher_start(&self->publisher, err))
        return false;

    bool ok = run(self, err);
    return soak_publisher_stop(&self->publisher, ok ? err : &ignored) && ok;
}

static void cast_actors(driver *self)
{
    for (size_t place = 0; place < self->address_count; place++) {
        self->web_actors[place] = (soak_web_actor){&self->mix, &self->addresses[place]};
        for (size_t i = 0; i < ACTORS_EACH; i++)
            self->actors[place][i] = (soak_actor){&self->mix, &self->addresses[place]};
    }
}

static void dismiss_actors(driver *self)
{
    for (size_t place = 0; place < self->address_count; place++) {
        soak_web_actor_leave(&self->web_actors[place]);
        for (size_t i = 0; i < ACTORS_EACH; i++)
            soak_actor_hang_up(&self->actors[place][i]);
    }
}

int main(int argc, char **argv)
{
    static driver self = {.mix.token = self.tokens.items[0]};
    pd_error err;

    argp_err_exit_status = 2;
    argp_parse(&(struct argp){flags, on_key, "ADDRESS...", about}, argc, argv, 0, NULL, &self);
    signal(SIGPIPE, SIG_IGN);
    cast_actors(&self);

    bool ok = self.publisher.every_ns ? run_with_publisher(&self, &err) : run(&self, &err);
    dismiss_actors(&self);
    report(&self);
    if (!ok)
        fprintf(stderr, "soak-driver: %s\n", err.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
