#include "daemon/flags.h"

#include <argp.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/settings_keys.h"

enum { CONFIG = 'c', CHECK = 0x100, PARENT_FD, FIRST_KEY };
enum { GENERAL = 1, FOR_THE_DAEMON, FOR_EVERY_MODEL, LIMITS };

static const struct argp_option fixed_options[] = {
    {"config", CONFIG, "FILE", 0, "Read settings from this YAML file; flags override it", GENERAL},
    {"check", CHECK, NULL, 0, "Load the settings and the models, and exit", GENERAL},
    {"parent-fd", PARENT_FD, "N", 0, "Write \"ready\" to this socket once serving, and stop when its other end goes",
     GENERAL},
    {.doc = "The daemon:", .group = FOR_THE_DAEMON},
    {.doc = "Every model:", .group = FOR_EVERY_MODEL},
    {.doc = "Limits:", .group = LIMITS},
};

static const char about[] =
    "Serves Keras and ONNX models to simulators over shared memory, Unix sockets, TCP and HTTP. "
    "A model is named after its file unless NAME is given.\v"
    "Examples:\n"
    "  predictd policy.keras\n"
    "  predictd --listen tcp:127.0.0.1:7070 actor=pi.onnx critic=v.onnx\n"
    "  predictd --config /etc/predictd/predictd.yaml --check\n\n"
    "SIGHUP reloads the settings and the models. SIGTERM answers what has been accepted, then exits. "
    "The exit status is 0 for success, 1 for a failure and 2 for wrong usage.";

static const char *describe_key(const pd_key *key, pd_arena *arena, pd_error *err)
{
    pd_error help = {.message = ""};

    pd_error_append(&help, "%s", key->help);
    for (size_t i = 0; key->choices && key->choices[i]; i++)
        pd_error_append(&help, i == 0 ? ": %s (default)" : ", %s", key->choices[i]);
    if (key->initial)
        pd_error_append(&help, " (default: %s)", key->initial);
    return pd_arena_printf(arena, err, "%s", help.message);
}

static const struct argp_option *make_options(pd_arena *arena, pd_error *err)
{
    struct argp_option *options =
        pd_arena_alloc(arena, PD_COUNT(fixed_options) + pd_key_count + 1, sizeof *options, err);
    int group = FOR_THE_DAEMON;

    if (!options)
        return NULL;
    memcpy(options, fixed_options, sizeof fixed_options);
    for (size_t i = 0; i < pd_key_count; i++) {
        char *name = pd_arena_printf(arena, err, "%s", pd_keys[i].name);
        const char *help = describe_key(&pd_keys[i], arena, err);

        if (!name || !help)
            return NULL;
        for (char *underscore = name; (underscore = strchr(underscore, '_'));)
            *underscore = '-';
        group += i > 0 && pd_keys[i].is_per_model != pd_keys[i - 1].is_per_model; /* the table is in this order */
        options[PD_COUNT(fixed_options) + i] =
            (struct argp_option){name, FIRST_KEY + (int)i, pd_keys[i].placeholder, 0, help, group};
    }
    return options;
}

/* Tries the value now, so that a bad one counts as wrong usage. */
static void add_override(const struct argp_state *state, const pd_key *key, const char *value)
{
    pd_flags *flags = state->input;
    pd_settings trial = {0};
    pd_error err;

    if (!pd_key_set(key, &trial, &trial.model_defaults, value, &err))
        argp_error(state, "%s", err.message);
    pd_arena_free(&trial.arena);
    flags->overrides[flags->override_count++] = (pd_override){key, value};
}

static int parse_descriptor(const struct argp_state *state, const char *text)
{
    char *end;
    long fd = strtol(text, &end, 10);

    if (end == text || *end || fd < 0 || fd > INT32_MAX || fcntl((int)fd, F_SETFD, FD_CLOEXEC) != 0)
        argp_error(state, "--parent-fd is \"%s\", which is not an open descriptor", text);
    return (int)fd;
}

static error_t parse_option(int option, char *value, struct argp_state *state)
{
    pd_flags *flags = state->input;

    if (option == CONFIG)
        flags->config = value;
    else if (option == CHECK)
        flags->check_only = true;
    else if (option == PARENT_FD)
        flags->parent_fd = parse_descriptor(state, value);
    else if (option >= FIRST_KEY && option < FIRST_KEY + (int)pd_key_count)
        add_override(state, &pd_keys[option - FIRST_KEY], value);
    else if (option == ARGP_KEY_ARG)
        flags->models[flags->model_count++] = value;
    else if (option == ARGP_KEY_END && state->argc == 1)
        argp_error(state, "give a model file, or --config with a settings file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

bool pd_flags_parse(int argc, char *argv[], pd_flags *flags, pd_error *err)
{
    *flags = (pd_flags){.parent_fd = -1};
    flags->overrides = pd_arena_alloc(&flags->arena, (size_t)argc, sizeof *flags->overrides, err);
    flags->models = pd_arena_alloc(&flags->arena, (size_t)argc, sizeof *flags->models, err);

    const struct argp parser = {make_options(&flags->arena, err), parse_option, "[[NAME=]MODEL_FILE]...", about};
    if (!flags->overrides || !flags->models || !parser.options)
        return false;
    argp_program_version = "predictd " PD_VERSION;
    argp_err_exit_status = 2;
    return argp_parse(&parser, argc, argv, 0, NULL, flags) == 0 || pd_fail_memory(err);
}

void pd_flags_free(pd_flags *flags)
{
    pd_arena_free(&flags->arena);
}
