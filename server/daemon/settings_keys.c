#include "daemon/settings_keys.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/choice.h"
#include "common/util.h"
#include "engine/network.h"
#include "proto/wait.h"

/* Digits alone: strtoull() would also take a sign and leading spaces. */
static bool read_number(const char **text, int base, uint64_t *value)
{
    char *end;

    if (**text < '0' || **text > '9')
        return false;
    errno = 0;
    *value = strtoull(*text, &end, base);
    *text = end;
    return errno == 0;
}

static bool parse_number(const pd_key *key, const char *text, void *value, pd_error *err)
{
    const char *rest = text;
    uint64_t *number = value;

    if (read_number(&rest, 10, number) && !*rest && *number >= key->least && *number <= key->most)
        return true;
    return pd_fail(err, PD_BAD_SETTING, "expected a whole number from %" PRIu64 " to %" PRIu64 ", with no unit",
                   key->least, key->most);
}

static bool parse_choice(const pd_key *key, const char *text, void *value, pd_error *err)
{
    const int choice = pd_choose(text, key->choices, err);

    *(uint64_t *)value = (uint64_t)choice;
    return choice >= 0;
}

static bool parse_mode(const pd_key *key, const char *text, void *value, pd_error *err)
{
    const char *rest = strncmp(text, "0o", 2) == 0 ? text + 2 : text;

    if (read_number(&rest, 8, value) && !*rest && *(uint64_t *)value <= 0777)
        return true;
    return pd_fail(err, PD_BAD_SETTING, "expected permissions in octal, such as 0660");
}

static bool parse_address(const pd_key *key, const char *text, void *value, pd_error *err)
{
    pd_address_list *list = value;

    if (list->count == PD_COUNT(list->items))
        return pd_fail(err, PD_BAD_SETTING, "there may be at most %zu addresses", list->count);
    return pd_address_parse(text, &list->items[list->count++], err);
}

static bool parse_user(const pd_key *key, const char *text, void *value, pd_error *err)
{
    pd_user_list *list = value;
    const struct passwd *user = getpwnam(text);
    uint64_t uid = user ? user->pw_uid : 0;

    if (!user && (!read_number(&text, 10, &uid) || *text || uid >= UINT32_MAX))
        return pd_fail(err, PD_BAD_SETTING, "there is no such user");
    if (list->count == PD_COUNT(list->items))
        return pd_fail(err, PD_BAD_SETTING, "there may be at most %zu users", list->count);
    list->items[list->count++] = (uid_t)uid;
    return true;
}

static bool add_cpu(pd_cpu_list *list, int cpu, pd_error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == cpu)
            return pd_fail(err, PD_BAD_SETTING, "core %d is listed twice", cpu);
    list->items[list->count++] = cpu;
    return true;
}

static bool parse_cpus(const pd_key *key, const char *text, void *value, pd_error *err)
{
    _Static_assert(CPU_SETSIZE <= PD_MAX_WORKERS, "a list of distinct cores must fit");
    do {
        uint64_t first = 0, last = 0;
        bool ok = read_number(&text, 10, &first);

        last = first;
        if (ok && *text == '-') {
            text++;
            ok = read_number(&text, 10, &last);
        }
        if (!ok || last < first || last >= CPU_SETSIZE)
            return pd_fail(err, PD_BAD_SETTING, "expected cores or ranges of cores, such as 2,4-7");
        for (uint64_t cpu = first; cpu <= last; cpu++)
            if (!add_cpu(value, (int)cpu, err))
                return false;
        text += strspn(text, ", ");
    } while (*text);
    return true;
}

/* Each in the order of its enum. */
static const char *const policies[] = {"adaptive", "fixed", NULL};
static const char *const booleans[] = {"false", "true", NULL};

#define DAEMON(member) .name = #member, .offset = offsetof(pd_settings, member)
#define MODEL(member) .name = #member, .offset = offsetof(pd_model_settings, member), .is_per_model = true
#define NUMBER(low, high) .parse = parse_number, .placeholder = "N", .least = (low), .most = (high)
#define PATH(kind) .is_path = true, .placeholder = (kind)
#define MODEL_LIMIT(key, flag, usual, most, text) \
    {#key, offsetof(pd_settings, model_limits.key), NUMBER(1, most), .initial = #usual, .help = (text)},
#define CHOICE(names) .parse = parse_choice, .placeholder = "WORD", .choices = (names)

enum { DAY_MS = 24 * 3600 * 1000, TIB_IN_MB = 1 << 20 };

const pd_key pd_keys[] = {
    {DAEMON(listen), .is_list = true, .parse = parse_address, .placeholder = "ADDRESS",
     .help = "unix:PATH, which also serves shared memory, tcp:HOST:PORT or http:HOST:PORT; may be repeated "
             "(default: a socket that only you can reach)"},
    {DAEMON(socket_mode), .parse = parse_mode, .placeholder = "MODE", .initial = "0600",
     .help = "Who may connect to a Unix socket"},
    {DAEMON(publishers), .is_list = true, .parse = parse_user, .placeholder = "USER",
     .help = "Who may publish and unload models, besides root and the daemon's user; may be repeated"},
    {DAEMON(token_file), PATH("FILE"), .help = "Holds the token that TCP and HTTP clients must give"},
    {DAEMON(publish_token_file), PATH("FILE"), .help = "Holds the token with which TCP clients may publish and unload"},
    {DAEMON(model_folder), PATH("FOLDER"),
     .help = "Serve every Keras and ONNX file in this folder, named after itself"},
    {DAEMON(workers), NUMBER(1, PD_MAX_WORKERS),
     .help = "Worker threads (default: one for each of --cpus, or else a quarter of the usable cores, at least two)"},
    {DAEMON(cpus), .is_list = true, .parse = parse_cpus, .placeholder = "LIST",
     .help = "Pin the workers to these cores, such as 2,4-7"},
    {DAEMON(wait), CHOICE(pd_wait_mode_names), .help = "How an idle worker waits"},
    {DAEMON(isa), CHOICE(pd_isa_names), .help = "The widest instruction set to use"},
    {DAEMON(arena_mb), NUMBER(1, TIB_IN_MB), .initial = "8", .help = "Each worker's prefaulted, locked memory"},

    {MODEL(window_us), NUMBER(0, 10000000), .initial = "200", .help = "The longest that a request waits for a batch"},
    {MODEL(max_batch), NUMBER(1, 65536), .initial = "64", .help = "The most rows that are gathered into a batch"},
    {MODEL(policy), CHOICE(policies), .help = "Whether a batch waits only when that pays, or always"},
    {MODEL(max_queue), NUMBER(1, 1 << 24), .initial = "16384", .help = "Waiting requests for one model on one worker"},
    {MODEL(math), CHOICE(pd_math_names), .help = "The same bits in any batch, or OpenBLAS for every matrix product"},
    {MODEL(assume_rows), CHOICE(booleans), .help = "Treat the first axis as independent rows, without proof"},

    {DAEMON(max_connections), NUMBER(1, 1 << 24), .initial = "16384", .help = "Open connections"},
    {DAEMON(max_frame_mb), NUMBER(1, 2046), .initial = "256", .help = "The size of one request or reply"},
    {DAEMON(max_queued_mb), NUMBER(1, TIB_IN_MB), .initial = "1024",
     .help = "Memory for requests and replies on one worker"},
    {DAEMON(max_outstanding), NUMBER(1, 1 << 24), .initial = "1024",
     .help = "Unanswered requests of one connection, past which it is not read"},
    {DAEMON(max_outstanding_mb), NUMBER(1, TIB_IN_MB), .initial = "16",
     .help = "The same for the size of its requests and replies"},
    {DAEMON(max_plans), NUMBER(2, 65536), .initial = "64", .help = "Compiled shapes kept for one model on one worker"},
    {DAEMON(max_heads), NUMBER(1, 4096), .initial = "64",
     .help = "Heads that callers may name for one version of a model"},
    {DAEMON(max_episodes), NUMBER(0, 1 << 24), .initial = "65536", .help = "Open episodes"},
    {DAEMON(max_episode_mb), NUMBER(0, TIB_IN_MB), .initial = "1024", .help = "Memory for all episodes"},
    {DAEMON(auth_timeout_ms), NUMBER(1, DAY_MS), .initial = "5000", .help = "The time for a client to give its token"},
    {DAEMON(stall_timeout_ms), NUMBER(1, DAY_MS), .initial = "10000",
     .help = "Drop a client that holds max-outstanding-mb, unread or half sent, for this long"},
    {DAEMON(sequence_idle_ms), NUMBER(1, 365 * (uint64_t)DAY_MS), .initial = "300000",
     .help = "End a sequence of HTTP requests that has had no step for this long"},
    {DAEMON(drain_timeout_ms), NUMBER(0, DAY_MS), .initial = "10000",
     .help = "The time to finish accepted requests when stopping"},
    PD_MODEL_LIMITS(MODEL_LIMIT)};

const size_t pd_key_count = PD_COUNT(pd_keys);

const pd_key *pd_key_find(const char *name)
{
    for (size_t i = 0; i < pd_key_count; i++)
        if (strcmp(pd_keys[i].name, name) == 0)
            return &pd_keys[i];
    return NULL;
}

bool pd_key_set(const pd_key *key, pd_settings *settings, pd_model_settings *model, const char *text, pd_error *err)
{
    void *value = (key->is_per_model ? (char *)model : (char *)settings) + key->offset;

    if (key->is_path)
        return (*(const char **)value = pd_settings_path(settings, settings->folder, text, err)) != NULL;
    if (key->parse(key, text, value, err))
        return true;
    if (key->parse != parse_address)
        pd_error_prefix(err, "%s is \"%.100s\"", key->name, text);
    return false;
}

void pd_key_clear_list(const pd_key *key, pd_settings *settings)
{
    if (key->is_list)
        *(size_t *)((char *)settings + key->offset) = 0;
}

/* A choice's default is its first, which is 0. */
void pd_keys_set_defaults(pd_settings *settings)
{
    pd_error impossible;

    for (size_t i = 0; i < pd_key_count; i++)
        if (pd_keys[i].initial)
            pd_key_set(&pd_keys[i], settings, &settings->model_defaults, pd_keys[i].initial, &impossible);
}
