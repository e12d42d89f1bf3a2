/* A settings file, through to checked settings with their agents; or a token file. Nothing opens what they name. */
#include <utlist.h>

#include "common/hash.h"
#include "daemon/settings_keys.h"
#include "proto/token.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/saved_as.h"

/* The linker puts this in pd_access_read_tokens()'s place, so that a made-up path is never opened. */
bool read_no_tokens(pd_access *access, const char *token_file, const char *publish_token_file,
                    pd_error *err) __asm__("__wrap_pd_access_read_tokens");

bool read_no_tokens(pd_access *access, const char *token_file, const char *publish_token_file, pd_error *err)
{
    access->tokens.count = token_file != NULL;
    return true;
}

/* The numbers and choices must be in range. */
static uint64_t digest_keys(const void *owner, bool of_model, uint64_t digest)
{
    for (const pd_key *key = pd_keys; key < pd_keys + pd_key_count; key++) {
        uint64_t value;

        if (key->is_per_model != of_model || !(key->most || key->choices || key->is_list))
            continue;
        memcpy(&value, (const char *)owner + key->offset, sizeof value);
        require(!key->most || (value >= key->least && value <= key->most));
        require(!key->choices || key->choices[value]);
        digest = pd_hash(&value, sizeof value, digest);
    }
    return digest;
}

/* It must be a message that protobuf-c can send and receive. */
static uint64_t digest_agent(const Pd__Wire__Agent *agent, uint64_t digest)
{
    require(protobuf_c_message_check(&agent->base));

    uint8_t *packed = malloc(pd__wire__agent__get_packed_size(agent) + 1);
    const size_t size = pd__wire__agent__pack(agent, packed);
    Pd__Wire__Agent *again = pd__wire__agent__unpack(NULL, size, packed);

    require(again && pd__wire__agent__get_packed_size(again) == size);
    digest = pd_hash(packed, size, digest);
    pd__wire__agent__free_unpacked(again, NULL);
    free(packed);
    return digest;
}

static uint64_t digest_model(const pd_settings *settings, const pd_model_settings *model, uint64_t digest)
{
    require(pd_check_model_name(model->name, &(pd_error){0}));
    require(pd_settings_find_model(settings, model->name) == model && *model->file == '/');
    digest = pd_hash(model->name, strlen(model->name), digest);
    digest = pd_hash(model->file, strlen(model->file), digest);
    return digest_keys(model, true, model->agent ? digest_agent(model->agent, digest) : digest);
}

/* A hash of what the file means; 0 if it is refused. */
static uint64_t digest_file(const void *data, size_t size)
{
    pd_error err = {0};
    pd_settings *settings = pd_settings_load(&(pd_flags){.config = as_file(data, size)}, &err);
    const pd_model_settings *model;

    if (!settings) {
        require(err.code != PD_OK && *err.message);
        return 0;
    }

    uint64_t digest = digest_keys(&settings->model_defaults, true, digest_keys(settings, false, 0));
    DL_FOREACH (settings->models, model)
        digest = digest_model(settings, model, digest);
    pd_settings_free(settings);
    return digest;
}

/* Each token that is accepted stands in the file, and fits in a header. */
static void read_as_tokens(const uint8_t *data, size_t size)
{
    pd_tokens tokens;

    if (!pd_tokens_read(as_file(data, size), &tokens, &(pd_error){0}))
        return;
    require(tokens.count >= 1 && tokens.count <= PD_MAX_TOKENS);
    for (size_t i = 0; i < tokens.count; i++) {
        const size_t length = strlen(tokens.items[i]);

        require(length >= PD_TOKEN_MIN && length <= PD_TOKEN_MAX && !strpbrk(tokens.items[i], " \t\r\n"));
        require(memmem(data, size, tokens.items[i], length));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_tokens(data, size);

    const uint64_t digest = digest_file(data, size);
    const pd_bytes windows = digest ? as_on_windows(data, size) : (pd_bytes){0};

    if (windows.data && digest_file(windows.data, windows.size) != digest)
        abort();
    free(windows.data);
    return 0;
}
