#include "client/ctl/limit_options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

/* An option's key holds the place of its member. */
enum { FIRST_KEY = 0x1000 };

#define KEY_OF(member) (FIRST_KEY + (int)offsetof(pd_model_limits, member))
#define OPTION(member, flag, usual, most, help) {flag, KEY_OF(member), "N", 0, help " (default: " #usual ")"},
#define CASE(member, flag, usual, most, help)                  \
    case KEY_OF(member):                                       \
        limits->member = parse_limit(flag, text, most, state); \
        return 0;

static uint64_t parse_limit(const char *flag, const char *text, uint64_t most, const struct argp_state *state)
{
    char *end;
    const uint64_t value = strtoull(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end || value < 1 || value > most)
        argp_error(state, "--%s is \"%s\", expected a whole number from 1 to %" PRIu64, flag, text, most);
    return value;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    pd_model_limits *limits = state->input;

    switch (key) {
        PD_MODEL_LIMITS(CASE)
    case ARGP_KEY_INIT:
        *limits = pd_default_model_limits;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp pd_import_limit_options = {
    (const struct argp_option[]){{.doc = "Limits, as the daemon has them:"}, PD_IMPORT_LIMITS(OPTION){0}},
    parse_option,
};

const struct argp pd_model_limit_options = {
    (const struct argp_option[]){{.doc = "Limits, as the daemon has them:"}, PD_MODEL_LIMITS(OPTION){0}},
    parse_option,
};
