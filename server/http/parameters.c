#include "http/parameters.h"

#include <inttypes.h>

#include "http/member.h"

enum { HEAD_LIST_MAX = 1024, SEQUENCE_NAME_MAX = 256 };

/* For parameters that mean nothing without another, which the client has then forgotten. The list ends in NULL. */
static bool refuse_orphans(json_object *parameters, const char *const keys[], const char *parent, pd_error *err)
{
    for (; *keys; keys++)
        if (pd_member_is_given(parameters, *keys))
            return pd_fail(err, PD_BAD_SETTING, "\"%s\" needs a \"%s\"", *keys, parent);
    return true;
}

/* ---- Sampling ---- */

static bool read_head_kind(const char *name, Pd__Wire__Head *head, pd_error *err)
{
    const ProtobufCEnumDescriptor *kinds = &pd__wire__head__kind__descriptor;

    for (size_t i = 1; i < kinds->n_values; i++) {
        if (strcasecmp(name, kinds->values[i].name) == 0) {
            head->kind = (Pd__Wire__Head__Kind)kinds->values[i].value;
            return true;
        }
    }
    pd_fail(err, PD_BAD_SETTING, "\"head\" is \"%.40s\", expected one of", name);
    for (size_t i = 1; i < kinds->n_values; i++)
        pd_error_append(err, " %s", kinds->values[i].name);
    return false;
}

static bool read_head(json_object *parameters, Pd__Wire__Sampling *sampling, pd_arena *arena, pd_error *err)
{
    char *kind = NULL;
    void *sizes = NULL, *log_std = NULL;

    if (!pd_member_string(parameters, "head", arena, &kind, err))
        return false;
    if (!kind)
        return true;

    Pd__Wire__Head *head = sampling->head = pd_message_make(arena, &pd__wire__head__descriptor, err);
    if (!head || !read_head_kind(kind, head, err) ||
        !pd_member_string(parameters, "head_output", arena, &head->output, err) ||
        !pd_member_string(parameters, "log_std_output", arena, &head->log_std_output, err) ||
        !pd_member_list(parameters, "head_sizes", PD_UINT32, HEAD_LIST_MAX, arena, &sizes, &head->n_sizes, err) ||
        !pd_member_list(parameters, "log_std", PD_FLOAT32, HEAD_LIST_MAX, arena, &log_std, &head->n_log_std, err))
        return false;
    head->sizes = sizes;
    head->log_std = log_std;
    return true;
}

static bool read_sampling(json_object *parameters, Pd__Wire__Predict *predict, pd_arena *arena, pd_error *err)
{
    static const char *const of_head[] = {"head_output", "head_sizes", "log_std", "log_std_output", NULL};
    const bool has_head = pd_member_is_given(parameters, "head");
    bool is_sampled = false, is_masked = false, is_deterministic = false;

    if ((!has_head && !refuse_orphans(parameters, of_head, "head", err)) ||
        !pd_member_flag(parameters, "sample", &is_sampled, err) ||
        !pd_member_flag(parameters, "masked", &is_masked, err) ||
        !pd_member_flag(parameters, "deterministic", &is_deterministic, err))
        return false;
    if (!is_sampled && !is_masked && !is_deterministic && !has_head)
        return true;
    predict->sampling = pd_message_make(arena, &pd__wire__sampling__descriptor, err);
    if (!predict->sampling)
        return false;
    predict->sampling->masked = is_masked;
    predict->sampling->deterministic = is_deterministic;
    return read_head(parameters, predict->sampling, arena, err);
}

/* ---- Sequences ---- */

/* As in Triton, 0 and "" name no sequence, and 7 is not "7". */
static bool read_sequence_name(json_object *parameters, char **name, pd_arena *arena, pd_error *err)
{
    uint64_t number = 0;
    char *text;

    if (!json_object_is_type(json_object_object_get(parameters, "sequence_id"), json_type_string))
        return pd_member_natural(parameters, "sequence_id", &number, err) &&
               (number == 0 || (*name = pd_arena_printf(arena, err, "%" PRIu64, number)));
    if (!pd_member_string(parameters, "sequence_id", arena, &text, err))
        return false;
    if (strlen(text) > SEQUENCE_NAME_MAX)
        return pd_fail(err, PD_BAD_INPUT, "\"sequence_id\" is longer than %d bytes", SEQUENCE_NAME_MAX);
    return !*text || (*name = pd_arena_printf(arena, err, "\"%s\"", text));
}

static bool read_state(json_object *parameters, Pd__Wire__Episode *episode, pd_arena *arena, pd_error *err)
{
    json_object *pairs;

    if (!pd_member(parameters, "sequence_state", json_type_object, &pairs, err))
        return false;
    if (!pairs)
        return true;
    if (json_object_object_length(pairs) > PD_MAX_PORTS)
        return pd_fail(err, PD_BAD_INPUT, "\"sequence_state\" has more than %d pairs", PD_MAX_PORTS);
    episode->state = pd_messages_make(arena, &pd__wire__state_pair__descriptor, PD_MAX_PORTS, err);
    if (!episode->state)
        return false;

    json_object_iter member;
    json_object_object_foreachC(pairs, member)
    {
        Pd__Wire__StatePair *pair = episode->state[episode->n_state++];
        pair->input = member.key;
        if (!pd_member_string(pairs, member.key, arena, &pair->output, err))
            return false;
    }
    return true;
}

static bool read_episode(json_object *parameters, pd_frame *frame, Pd__Wire__Predict *predict, pd_arena *arena,
                         pd_error *err)
{
    uint64_t rows = 1;
    void *reset = NULL;

    if (pd_member_is_given(parameters, "step"))
        return pd_fail(err, PD_BAD_SETTING, "a sequence counts its own steps, so leave out \"step\"");
    predict->episode = pd_message_make(arena, &pd__wire__episode__descriptor, err);
    if (!predict->episode || !pd_member_natural(parameters, "sequence_rows", &rows, err) ||
        !pd_member_list(parameters, "sequence_reset", PD_BOOL, SIZE_MAX, arena, &reset, &frame->reset.size, err))
        return false;
    if (rows == 0 || rows > UINT32_MAX)
        return pd_fail(err, PD_BAD_SETTING, "\"sequence_rows\" must be from 1 to %" PRIu32, UINT32_MAX);
    if (reset && frame->reset.size != rows)
        return pd_fail(err, PD_BAD_INPUT, "\"sequence_reset\" has %zu elements, and \"sequence_rows\" is %" PRIu64,
                       frame->reset.size, rows);
    predict->episode->rows = (uint32_t)rows;
    frame->reset.data = reset;
    return read_state(parameters, predict->episode, arena, err);
}

static bool read_sequence(json_object *parameters, pd_question *question, Pd__Wire__Predict *predict, pd_arena *arena,
                          pd_error *err)
{
    static const char *const of_sequence[] = {"sequence_rows", "sequence_reset", "sequence_state", NULL};
    pd_sequence_mark *mark = &question->sequence;

    if (!read_sequence_name(parameters, &mark->name, arena, err) ||
        !pd_member_flag(parameters, "sequence_start", &mark->is_start, err) ||
        !pd_member_flag(parameters, "sequence_end", &mark->is_end, err))
        return false;
    if (mark->name)
        return read_episode(parameters, &question->frame, predict, arena, err);
    if (mark->is_start || mark->is_end)
        return pd_fail(err, PD_BAD_EPISODE, "sequence_start and sequence_end need a sequence_id other than 0 or \"\"");
    return refuse_orphans(parameters, of_sequence, "sequence_id", err);
}

bool pd_parameters_read(json_object *parameters, pd_question *question, Pd__Wire__Predict *predict, pd_arena *arena,
                        pd_error *err)
{
    predict->seeded = pd_member_is_given(parameters, "seed");
    return pd_member_flag(parameters, "binary_data_output", &question->wants_binary, err) &&
           pd_member_natural(parameters, "timeout", &predict->timeout_us, err) &&
           pd_member_natural(parameters, "seed", &question->frame.seed, err) &&
           pd_member_natural(parameters, "step", &question->frame.step, err) &&
           read_sampling(parameters, predict, arena, err) && read_sequence(parameters, question, predict, arena, err);
}
