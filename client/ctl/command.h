/* A command of predictctl. Each has a file in commands/ and a row in main.c's table.
 *
 * Threads: the program has one, but for those of replicas.h. */
#ifndef PD_COMMAND_H
#define PD_COMMAND_H

#include <argp.h>

#include "common/error.h"
#include "predictd.h"

enum { PD_MAX_REPLICAS = 256 };

/* What the command line asked for. */
typedef struct {
    char **arguments;
    size_t argument_count;
    bool json;
    void *settings; /* what the command's own options filled in */

    const char *addresses[PD_MAX_REPLICAS]; /* NULL after the last, which stands for the default */
    size_t address_count;
    pd_options connection;
    pd_client *client; /* connected, if the command uses the daemon */
} pd_invocation;

typedef struct {
    const char *name, *summary;
    const char *usage, *help; /* argp's args_doc and doc */
    size_t min_arguments, max_arguments;
    bool uses_daemon;       /* takes --address, --token-file and --timeout */
    bool suits_full_daemon; /* which answers it even at max_connections, but only on a plain socket */
    bool uses_replicas;     /* takes those with any number of addresses, and connects by itself */
    bool has_json;          /* takes --json */

    /* Its own options, if any. Their parser's input is `settings_size` zeroed bytes. */
    const struct argp *options;
    size_t settings_size;

    /* A failure with PD_BAD_SETTING counts as wrong usage. */
    bool (*run)(const pd_invocation *call, pd_error *err);
} pd_command;

extern const pd_command pd_models_command, pd_status_command, pd_predict_command, pd_publish_command, pd_unload_command,
    pd_reload_command, pd_inspect_command, pd_convert_command, pd_profile_command;

/* For option parsers: a duration in seconds, as nanoseconds. Anything else ends the program as wrong usage. */
uint64_t pd_parse_seconds(const char *option, const char *text, const struct argp_state *state);

#endif
