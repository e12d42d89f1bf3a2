#include "loadtest/options.h"

#include <argp.h>
#include <stdlib.h>
#include <string.h>

#include "common/choice.h"
#include "common/clock.h"
#include "loadtest/quantity.h"
#include "proto/address.h"
#include "proto/wait.h"

#define RATE_MIN 0.001
#define FIRST_SWEPT_RATE 1000

enum { THREADS_MAX = 1024, IN_FLIGHT_MAX = 65536, ALL_IN_FLIGHT_MAX = 1 << 24 };

/* Keys above the characters have no short form. */
enum {
    TOKEN_FILE = 256,
    IN_FLIGHT,
    ARRIVALS,
    THINK,
    TIMEOUT,
    WAIT,
    UNTIMED,
    EPISODE,
    STATE,
    ROWS,
    FREE_SIZE,
    MAX_INTEGER,
    SEED,
    OBJECTIVE,
    MAX_ERRORS,
    SWEEP,
    UP_TO,
    JSON,
    HTML,
    SAVE,
    MERGE,
};

static const char about[] =
    "Measures the latency and throughput of a model that predictd serves.\v"
    "Without --rate the loop is closed: each connection waits for its reply, as a simulator does. With --rate it is "
    "open: each request is timed from when it was due, so a stall shows in the tail. A failed request counts as "
    "having taken the whole time-out.\n\n"
    "A TIME has a unit: ns, us, ms, s, min or h. SECONDS may have one. A number may end in k or M.\n\n"
    "Examples:\n"
    "  predictload policy --connections 32 --think 50us\n"
    "  predictload policy --rate 20k --objective p99=100us --html report.html\n"
    "  predictload policy --sweep rate --objective p99=100us\n"
    "  predictload --merge first.json second.json\n\n"
    "Exit status: 0 if the objective was met and no more requests failed than --max-errors allows, 1 if not or on an "
    "error, 2 on wrong usage.";

static const struct argp_option flags[] = {
    {.doc = "Load:", .group = 1},
    {"address", 'a', "ADDRESS", 0,
     "shm:PATH, unix:PATH or tcp:HOST:PORT (default: $PREDICTD_ADDRESS, else your own daemon or the system's, over "
     "shared memory)"},
    {"token-file", TOKEN_FILE, "FILE", 0, "Holds the token for a TCP address (default: $PREDICTD_TOKEN_FILE)"},
    {"connections", 'c', "N", 0, "Connections in all (default 1)"},
    {"threads", 't', "N", 0, "Threads that share the connections (default 1)"},
    {"in-flight", IN_FLIGHT, "N", 0, "Requests in flight on a connection (default 1; with --rate, at most 64)"},
    {"rate", 'r', "PER_SECOND", 0, "Run an open loop, at this many requests a second in all"},
    {"arrivals", ARRIVALS, "KIND", 0, "even (the default) or poisson, for an open loop"},
    {"think", THINK, "TIME", 0, "A closed loop's pause between a reply and the next request"},
    {"duration", 'd', "SECONDS", 0, "How long to measure (default 5)"},
    {"warmup", 'w', "SECONDS", 0, "How long to run before that (default 1)"},
    {"timeout", TIMEOUT, "SECONDS", 0, "When to give up on a request (default 5)"},
    {"wait", WAIT, "MODE", 0,
     "auto, poll or sleep (default: $PREDICTD_WAIT, else auto, which polls while a core is free)"},
    {"untimed", UNTIMED, NULL, 0, "Do not ask the daemon for queue time, compute time and batch size"},
    {"episode", EPISODE, "STEPS", 0, "Send steps of episodes, which start afresh after this many"},
    {"state", STATE, "INPUT=OUTPUT", 0, "Pair the state of a model that does not pair its own; may be repeated"},

    {.doc = "Inputs:", .group = 2},
    {"rows", ROWS, "N", 0, "Rows in a request (default 1)"},
    {"input", 'i', "[NAME=]FILE", 0,
     "Send the rows of a .npy, .npz, .csv or .json file in turn, not random ones; once for each of the model's inputs"},
    {"free-size", FREE_SIZE, "N", 0, "Size of the free dimensions after the first (default 32)"},
    {"max-integer", MAX_INTEGER, "N", 0, "Largest random value of integer types wider than a byte (default 1)"},
    {"seed", SEED, "N", 0, "For random inputs and Poisson arrivals (default 1)"},

    {.doc = "Objectives:", .group = 3},
    {"objective", OBJECTIVE, "PERCENTILE=TIME", 0, "Fail unless, for example, p99=200us holds; may be repeated"},
    {"max-errors", MAX_ERRORS, "PERCENT", 0, "The share of requests that may fail (default 0)"},
    {"sweep", SWEEP, "KIND", 0,
     "rate or connections: find the highest that meets the objective, starting from --rate (default 1000) or "
     "--connections"},
    {"up-to", UP_TO, "LOAD", 0, "The highest load that a sweep tries"},

    {.doc = "Output:", .group = 4},
    {"json", JSON, NULL, 0, "Print JSON in place of the table"},
    {"html", HTML, "FILE", 0, "Write a self-contained report with charts"},
    {"save", SAVE, "FILE", 0, "Save the histograms, for --merge"},
    {"merge", MERGE, NULL, 0, "Run nothing: report on saved runs that went on side by side"},
    {0},
};

static const char *const arrival_names[] = {"even", "poisson", NULL};

typedef struct {
    load_options *options;
    const char *run_flag; /* one that was given and that only a run can use */
    bool has_arrivals;
} parse;

/* The index of `text` among the names, or -1. */
static int choose(const char *text, const char *const names[], pd_error *err)
{
    const int choice = pd_choose(text, names, err);

    if (choice < 0)
        pd_error_append(err, ", not \"%s\"", text);
    return choice;
}

static bool parse_wait(const char *text, load_workload *workload, pd_error *err)
{
    int mode = choose(text, pd_wait_mode_names, err);

    workload->wait = (pd_wait_mode)mode;
    return mode >= 0;
}

static bool parse_arrivals(const char *text, parse *self, pd_error *err)
{
    int kind = choose(text, arrival_names, err);

    self->has_arrivals = true;
    self->options->workload.poisson = kind == 1;
    return kind >= 0;
}

static bool parse_sweep(const char *text, load_sweep *sweep, pd_error *err)
{
    int kind = choose(text, load_sweep_names + 1, err);

    sweep->kind = (load_sweep_kind)(kind + 1);
    return kind >= 0;
}

static bool parse_span(const char *text, uint64_t *ns, pd_error *err)
{
    return load_parse_time(text, true, ns, err) && (*ns > 0 || pd_fail(err, PD_BAD_SETTING, "it must be more than 0"));
}

static bool add_input(char *text, load_input_options *inputs, pd_error *err)
{
    if (inputs->file_count == PD_MAX_PORTS)
        return pd_fail(err, PD_BAD_SETTING, "a model has at most %d inputs", PD_MAX_PORTS);
    inputs->files[inputs->file_count++] = text;
    return true;
}

/* Splits the text in place. */
static bool add_state(char *text, load_workload *workload, pd_error *err)
{
    char *equals = strchr(text, '=');

    if (!equals || equals == text || !equals[1])
        return pd_fail(err, PD_BAD_SETTING, "expected INPUT=OUTPUT, such as h=h_next, not \"%s\"", text);
    if (workload->state_count == PD_MAX_PORTS)
        return pd_fail(err, PD_BAD_SETTING, "a model has at most %d inputs", PD_MAX_PORTS);
    *equals = '\0';
    workload->state[workload->state_count++] = (pd_state_pair){text, equals + 1};
    return true;
}

static bool set_run_flag(parse *self, int key, char *text, pd_error *err)
{
    load_options *options = self->options;
    load_workload *workload = &options->workload;

    switch (key) {
    case 'a':
        return pd_address_parse(workload->address = text, &(pd_address){0}, err);
    case TOKEN_FILE:
        workload->token_file = text;
        return true;
    case 'c':
        return load_parse_count(text, 1, LOAD_CONNECTIONS_MAX, &workload->connections, err);
    case 't':
        return load_parse_count(text, 1, THREADS_MAX, &workload->threads, err);
    case IN_FLIGHT:
        return load_parse_count(text, 1, IN_FLIGHT_MAX, &workload->in_flight, err);
    case 'r':
        return load_parse_number(text, RATE_MIN, LOAD_RATE_MAX, &workload->rate, err);
    case ARRIVALS:
        return parse_arrivals(text, self, err);
    case THINK:
        return load_parse_time(text, false, &workload->think_ns, err);
    case 'd':
        return parse_span(text, &workload->duration_ns, err);
    case 'w':
        return load_parse_time(text, true, &workload->warmup_ns, err);
    case TIMEOUT:
        return parse_span(text, &workload->timeout_ns, err);
    case WAIT:
        return parse_wait(text, workload, err);
    case UNTIMED:
        return workload->untimed = true;
    case EPISODE:
        return load_parse_count(text, 1, UINT32_MAX, &workload->episode_steps, err);
    case STATE:
        return add_state(text, workload, err);
    case ROWS:
        return load_parse_count(text, 1, INT32_MAX, &options->inputs.rows, err);
    case 'i':
        return add_input(text, &options->inputs, err);
    case FREE_SIZE:
        return load_parse_count(text, 1, INT32_MAX, &options->inputs.free_size, err);
    case MAX_INTEGER:
        return load_parse_count(text, 0, UINT32_MAX, &options->inputs.max_integer, err);
    case SEED:
        return load_parse_count(text, 0, UINT32_MAX, &workload->seed, err);
    case SWEEP:
        return parse_sweep(text, &options->sweep, err);
    default:
        return load_parse_number(text, RATE_MIN, LOAD_RATE_MAX, &options->sweep.most, err);
    }
}

static bool set_flag(parse *self, const struct argp_option *flag, char *text, pd_error *err)
{
    load_options *options = self->options;

    switch (flag->key) {
    case OBJECTIVE:
        return load_objective_add(&options->objective, text, err);
    case MAX_ERRORS:
        return load_parse_number(text, 0, 100, &options->objective.error_percent, err);
    case JSON:
        return options->json = true;
    case HTML:
        options->html_path = text;
        return true;
    case SAVE:
        options->save_path = text;
        return true;
    case MERGE:
        return options->merges = true;
    default:
        self->run_flag = flag->name;
        return set_run_flag(self, flag->key, text, err);
    }
}

static bool settle_sweep(load_options *options, pd_error *err)
{
    load_sweep *sweep = &options->sweep;
    bool of_rate = sweep->kind == LOAD_SWEEP_RATE;

    if (sweep->kind == LOAD_NO_SWEEP)
        return sweep->most == 0 || pd_fail(err, PD_BAD_SETTING, "--up-to needs --sweep");
    if (sweep->most == 0 && options->objective.limit_count == 0)
        return pd_fail(err, PD_BAD_SETTING, "--sweep needs --objective or --up-to, to know when to stop");
    if (of_rate && options->workload.rate == 0)
        options->workload.rate = FIRST_SWEPT_RATE;
    sweep->first = of_rate ? options->workload.rate : (double)options->workload.connections;
    if (sweep->most == 0)
        sweep->most = LOAD_RATE_MAX;
    if (!of_rate)
        sweep->most = PD_MIN((uint64_t)sweep->most, LOAD_CONNECTIONS_MAX);
    return sweep->first <= sweep->most ||
           pd_fail(err, PD_BAD_SETTING, "--up-to is below the sweep's first load of %.15g", sweep->first);
}

static bool settle(parse *self, pd_error *err)
{
    load_options *options = self->options;
    load_workload *workload = &options->workload;

    if (options->merges && self->run_flag)
        return pd_fail(err, PD_BAD_SETTING, "--merge runs nothing, so it takes no --%s", self->run_flag);
    if (options->merges)
        return options->argument_count > 0 || pd_fail(err, PD_BAD_SETTING, "--merge needs the files that --save wrote");
    if (options->argument_count != 1)
        return pd_fail(err, PD_BAD_SETTING, "name one model; `predictctl models` lists them");
    workload->model = options->arguments[0];
    options->inputs.seed = workload->seed;
    workload->episode_rows = options->inputs.rows;
    if (workload->state_count && !workload->episode_steps)
        return pd_fail(err, PD_BAD_SETTING, "--state needs --episode");
    if (!settle_sweep(options, err))
        return false;
    if (workload->rate > 0 && workload->think_ns)
        return pd_fail(err, PD_BAD_SETTING, "--think is for a closed loop, and --rate makes an open one");
    if (workload->rate == 0 && self->has_arrivals)
        return pd_fail(err, PD_BAD_SETTING, "--arrivals needs --rate");
    return workload->connections * workload->in_flight <= ALL_IN_FLIGHT_MAX ||
           pd_fail(err, PD_BAD_SETTING, "--connections times --in-flight may be at most %d", ALL_IN_FLIGHT_MAX);
}

static error_t on_key(int key, char *text, struct argp_state *state)
{
    parse *self = state->input;
    const struct argp_option *flag = flags;
    pd_error err;

    if (key == ARGP_KEY_ARGS) {
        self->options->arguments = state->argv + state->next;
        self->options->argument_count = (size_t)(state->argc - state->next);
        return 0;
    }
    if (key == ARGP_KEY_END && !settle(self, &err))
        argp_error(state, "%s", err.message);
    while (flag->doc && !(flag->name && flag->key == key))
        flag++;
    if (!flag->name)
        return ARGP_ERR_UNKNOWN;
    if (!set_flag(self, flag, text, &err))
        argp_error(state, "--%s: %s", flag->name, err.message);
    return 0;
}

void load_options_parse(load_options *options, int argc, char **argv)
{
    static const struct argp parser = {flags, on_key, "NAME\n--merge FILE...", about};
    const char *wait = getenv("PREDICTD_WAIT");
    pd_error err;

    *options = (load_options){
        .workload = {.connections = 1, .threads = 1, .seed = 1},
        .inputs = {.rows = 1, .free_size = 32, .max_integer = 1},
    };
    options->workload.warmup_ns = PD_SECOND;
    options->workload.duration_ns = options->workload.timeout_ns = 5 * PD_SECOND;
    if (wait && *wait && !parse_wait(wait, &options->workload, &err))
        argp_failure(NULL, 2, 0, "PREDICTD_WAIT: %s", err.message);
    argp_program_version = "predictload " PD_VERSION;
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &(parse){options});
}
