/* Finds the command, parses its options, runs it and reports how it ended. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/util.h"
#include "proto/address.h"

#define DEFAULT_TIMEOUT_US (60 * PD_SECOND / PD_MICROSECOND)

enum { EXIT_USAGE = 2 };
enum { OPTION_ADDRESS = 'a', OPTION_TIMEOUT = 't', OPTION_JSON = 'j', OPTION_TOKEN_FILE = 256 };

static const pd_command *const commands[] = {
    &pd_models_command, &pd_status_command,  &pd_predict_command, &pd_publish_command, &pd_unload_command,
    &pd_reload_command, &pd_inspect_command, &pd_convert_command, &pd_profile_command,
};

typedef struct {
    const pd_command *command;
    int command_at;                   /* in argv */
    struct argp_child option_sets[4]; /* those in force, and an empty one */
    pd_invocation call;
} command_line;

uint64_t pd_parse_seconds(const char *option, const char *text, const struct argp_state *state)
{
    char *end;
    const double seconds = strtod(text, &end);

    if (end == text || *end || !(seconds >= 0 && seconds <= 1e9))
        argp_error(state, "%s is \"%s\", expected a number of seconds such as 0.5", option, text);
    return (uint64_t)(seconds * PD_SECOND);
}

/* A slip is caught here, before some replicas have been changed. */
static void add_address(pd_invocation *call, const char *address, const struct argp_state *state)
{
    pd_error err;

    if (!pd_address_parse(address, &(pd_address){0}, &err))
        argp_error(state, "%s", err.message);
    for (size_t i = 0; i < call->address_count; i++)
        if (strcmp(call->addresses[i], address) == 0)
            argp_error(state, "%s is given twice", address);
    if (call->address_count == PD_MAX_REPLICAS)
        argp_error(state, "there may be at most %d addresses", PD_MAX_REPLICAS);
    else
        call->addresses[call->address_count++] = address;
}

static error_t parse_shared_option(int key, char *value, struct argp_state *state)
{
    pd_invocation *call = &((command_line *)state->input)->call;

    if (key == OPTION_ADDRESS)
        add_address(call, value, state);
    else if (key == OPTION_TOKEN_FILE)
        call->connection.token_file = value;
    else if (key == OPTION_TIMEOUT)
        call->connection.timeout_us = pd_divide_up(pd_parse_seconds("--timeout", value, state), PD_MICROSECOND);
    else if (key == OPTION_JSON)
        call->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp daemon_options = {
    (const struct argp_option[]){
        {"address", OPTION_ADDRESS, "ADDRESS", 0,
         "The daemon's unix:PATH, shm:PATH or tcp:HOST:PORT (default: $PREDICTD_ADDRESS, else your own socket, "
         "else the system's)"},
        {"token-file", OPTION_TOKEN_FILE, "FILE", 0,
         "Holds the token for a TCP address (default: $PREDICTD_TOKEN_FILE)"},
        {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "Give up on a reply after this long; 0 for never (default: 60)"},
        {0},
    },
    parse_shared_option,
};

static const struct argp json_option = {
    (const struct argp_option[]){{"json", OPTION_JSON, NULL, 0, "Print JSON, for programs"}, {0}},
    parse_shared_option,
};

static void give_children_input(struct argp_state *state)
{
    command_line *line = state->input;

    for (size_t i = 0; line->option_sets[i].argp; i++)
        state->child_inputs[i] = line->option_sets[i].argp->parser == parse_shared_option ? line : line->call.settings;
}

static error_t parse_command_name(int key, char *word, struct argp_state *state)
{
    command_line *line = state->input;

    if (key == ARGP_KEY_INIT)
        give_children_input(state);
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_USAGE | ARGP_HELP_POST_DOC);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < PD_COUNT(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            line->command = commands[i];
    if (!line->command)
        argp_error(state, "\"%s\" is not a command", word);
    line->command_at = state->next - 1;
    state->next = state->argc;
    return 0;
}

static char *list_commands(int key, const char *text, void *input)
{
    char *list = NULL;
    size_t size;
    FILE *stream = key == ARGP_KEY_HELP_POST_DOC ? open_memstream(&list, &size) : NULL;

    if (!stream)
        return (char *)text;
    fputs("Commands:\n", stream);
    for (size_t i = 0; i < PD_COUNT(commands); i++)
        fprintf(stream, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fprintf(stream, "\n%s", text);
    fclose(stream);
    return list;
}

static bool find_command(int argc, char **argv, command_line *line)
{
    const struct argp parser = {
        .parser = parse_command_name,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Call a predictd daemon, or examine a model file.\v"
               "'predictctl COMMAND --help' describes a command.\n"
               "Exit status: 0 for success, 1 for failure, 2 for wrong usage.",
        .children = line->option_sets,
        .help_filter = list_commands,
    };

    return argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, line) == 0 && line->command;
}

static error_t parse_arguments(int key, char *word, struct argp_state *state)
{
    command_line *line = state->input;
    pd_invocation *call = &line->call;

    switch (key) {
    case ARGP_KEY_INIT:
        give_children_input(state);
        return 0;
    case ARGP_KEY_ARGS:
        call->arguments = state->argv + state->next;
        call->argument_count = (size_t)(state->argc - state->next);
        if (call->argument_count > line->command->max_arguments)
            argp_error(state, "\"%s\" is one argument too many", call->arguments[line->command->max_arguments]);
        return 0;
    case ARGP_KEY_SUCCESS:
        if (call->argument_count < line->command->min_arguments)
            argp_error(state, "expected %s", line->command->usage);
        if (call->address_count > 1 && !line->command->uses_replicas)
            argp_error(state, "this command takes one --address");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Parses the whole line again without the command's name, so that options may stand on either side of it. */
static bool parse_command(int argc, char **argv, command_line *line)
{
    static char name[64];
    const pd_command *command = line->command;
    struct argp_child *child = memset(line->option_sets, 0, sizeof line->option_sets);
    const struct argp parser = {NULL, parse_arguments, command->usage, command->help, line->option_sets};

    if (command->uses_daemon || command->uses_replicas)
        child++->argp = &daemon_options;
    if (command->has_json)
        child++->argp = &json_option;
    child->argp = command->options;

    snprintf(name, sizeof name, "predictctl %s", command->name);
    memmove(argv + 2, argv + 1, (size_t)(line->command_at - 1) * sizeof *argv);
    argv[1] = name;
    line->call =
        (pd_invocation){.settings = calloc(1, command->settings_size + 1),
                        .connection = {.timeout_us = DEFAULT_TIMEOUT_US, .avoids_rings = command->suits_full_daemon}};
    return line->call.settings && argp_parse(&parser, argc - 1, argv + 1, 0, NULL, line) == 0;
}

static bool run(command_line *line, pd_error *err)
{
    if (line->command->uses_daemon) {
        line->call.client = pd_connect(line->call.addresses[0], &line->call.connection, err);
        if (!line->call.client)
            return false;
    }

    const bool ok = line->command->run(&line->call, err);
    pd_disconnect(line->call.client);
    return ok && ((fflush(stdout) == 0 && !ferror(stdout)) || pd_fail_errno(err, "cannot write to standard output"));
}

int main(int argc, char **argv)
{
    static command_line line = {.option_sets = {{&daemon_options}, {&json_option}}};
    pd_error err = {PD_SYSTEM, "out of memory"};

    argp_program_version = "predictctl " PD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    if (find_command(argc, argv, &line) && parse_command(argc, argv, &line) && run(&line, &err))
        return EXIT_SUCCESS;
    fputs("predictctl: ", stderr);
    pd_text_print(stderr, err.message);
    fputc('\n', stderr);
    return err.code == PD_BAD_SETTING ? EXIT_USAGE : EXIT_FAILURE;
}
