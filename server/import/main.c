/* predictd-import: a model file in, flat ONNX out. */
#include <argp.h>
#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/text.h"
#include "import/import.h"
#include "import/keras/keras.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

enum { OPTION_LAYERS = 256, OPTION_LIMITS, OPTION_PARENT };

typedef struct {
    const char *path;
    pd_model_limits limits;
    uint64_t parent;
} settings;

__attribute__((visibility("default"))) const char *argp_program_version = "predictd-import " PD_VERSION;

/* Reads numbers that commas part. Those left out stay as they are. */
static void parse_counts(struct argp_state *state, char *text, uint64_t *const counts[], size_t most)
{
    for (size_t i = 0; text; i++) {
        char *digits = strsep(&text, ","), *end;
        const uint64_t count = strtoull(digits, &end, 10);

        if (i >= most || !isdigit((unsigned char)*digits) || *end || count == 0 || count > INT32_MAX)
            argp_error(state, "expected up to %zu positive whole numbers, and found \"%s\"", most, digits);
        else
            *counts[i] = count;
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    settings *chosen = state->input;
    uint64_t *const limits[] = {&chosen->limits.max_import_mb, &chosen->limits.max_unpacked_mb,
                                &chosen->limits.max_nodes, &chosen->limits.max_nesting};

    switch (key) {
    case OPTION_LAYERS:
        pd_keras_list(stdout);
        exit(EXIT_SUCCESS);
    case OPTION_LIMITS:
        parse_counts(state, argument, limits, PD_COUNT(limits));
        return 0;
    case OPTION_PARENT:
        parse_counts(state, argument, (uint64_t *[]){&chosen->parent}, 1);
        return 0;
    case ARGP_KEY_ARG:
        if (state->arg_num > 0)
            argp_error(state, "give one file at a time");
        chosen->path = pd_same(argument, "-") ? NULL : argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name a model file, or - for stdin");
        return 0;
    case ARGP_KEY_END:
        if (isatty(STDOUT_FILENO))
            argp_error(state, "the output is binary; redirect it to a file");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"layers", OPTION_LAYERS, NULL, 0, "List the Keras layers and functions that can be imported"},
            {"limits", OPTION_LIMITS, "N,...", 0, "max_import_mb, max_unpacked_mb, max_nodes and max_nesting"},
            {"parent", OPTION_PARENT, "PID", OPTION_HIDDEN, "End when this process, the parent, does"},
            {0},
        },
    .parser = parse_option,
    .args_doc = "FILE > OUT.onnx",
    .doc =
        "Reads an ONNX or Keras model and writes it as one checked, self-contained ONNX file.\v"
        "predictd runs this program for each model that is not plain ONNX. With - for FILE it reads stdin and opens no "
        "other file. A file that cannot be imported gets a reason on stderr and exit status 1.",
};

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0 && value < limit.rlim_cur)
        setrlimit(resource, &(struct rlimit){value, limit.rlim_max});
}

/* The job counts its own memory; this bounds what the libraries allocate as well. */
static void limit_memory(size_t memory)
{
    /* Sanitizers map terabytes of shadow memory, which the kernel would count. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !__has_feature(address_sanitizer) && \
    !__has_feature(thread_sanitizer)
    lower_limit(RLIMIT_DATA, memory + 16 * PD_MIB);
#endif
}

/* Names in the message come from the file, and must not break the line or steer a terminal. */
static void print_line(char *message)
{
    pd_text_make_printable(message);
    fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
    settings chosen = {.limits = pd_default_model_limits};
    pd_error err;

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &chosen);
    /* The parent may have ended before the kernel was asked to watch it. */
    if (chosen.parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != (pid_t)chosen.parent))
        return EXIT_FAILURE;
    lower_limit(RLIMIT_CORE, 0);
    limit_memory(chosen.limits.max_import_mb * PD_MIB);

    if (pd_import(chosen.path, &chosen.limits, stdout, &err))
        return EXIT_SUCCESS;
    print_line(err.message);
    return EXIT_FAILURE;
}
