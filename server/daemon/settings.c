#include "daemon/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/cpus.h"
#include "common/text.h"
#include "common/util.h"
#include "daemon/model_folder.h"
#include "daemon/settings_file.h"
#include "daemon/settings_keys.h"

enum { NAME_MAX_BYTES = 100, CPUS_PER_WORKER = 4, STRANGERS_MAX = 256 };

bool pd_check_model_name(const char *name, pd_error *err)
{
    size_t length = strlen(name);

    if (length == 0 || length > NAME_MAX_BYTES || pd_text_printable_length(name) < length || strchr(name, '/'))
        return pd_fail(err, PD_BAD_SETTING,
                       "\"%.120s\" cannot name a model: use 1 to %d bytes of UTF-8 text, without a slash", name,
                       NAME_MAX_BYTES);
    return true;
}

pd_model_settings *pd_settings_find_model(const pd_settings *settings, const char *name)
{
    pd_model_settings *model;

    DL_FOREACH (settings->models, model)
        if (strcmp(model->name, name) == 0)
            break;
    return model;
}

pd_model_settings *pd_settings_model(pd_settings *settings, const char *name, pd_error *err)
{
    pd_model_settings *model = pd_settings_find_model(settings, name);

    if (model)
        return model;
    if (!pd_check_model_name(name, err))
        return NULL;
    model = pd_arena_copy(&settings->arena, &settings->model_defaults, sizeof *model, err);
    if (!model || !(model->name = pd_arena_printf(&settings->arena, err, "%s", name)))
        return NULL;
    DL_APPEND(settings->models, model);
    return model;
}

const char *pd_settings_path(pd_settings *settings, const char *folder, const char *path, pd_error *err)
{
    char working[PATH_MAX];

    if (path[0] == '/')
        return pd_arena_printf(&settings->arena, err, "%s", path);
    if (!folder && !(folder = getcwd(working, sizeof working))) {
        pd_fail_errno(err, "cannot find the working folder");
        return NULL;
    }
    return pd_arena_printf(&settings->arena, err, "%s/%s", folder, strncmp(path, "./", 2) == 0 ? path + 2 : path);
}

/* In NAME=FILE the name has no slash, so runs/lr=0.1/policy.onnx is a file. So is an existing lr=0.1.onnx. */
static const char *split_argument(const char *argument, char name[PATH_MAX])
{
    size_t length = strcspn(argument, "=/");

    if (argument[length] == '=' && access(argument, F_OK) != 0) {
        snprintf(name, PATH_MAX, "%.*s", (int)length, argument);
        return argument + length + 1;
    }

    size_t end = strlen(argument), start;
    while (end > 1 && argument[end - 1] == '/')
        end--;
    for (start = end; start > 0 && argument[start - 1] != '/';)
        start--;

    const char *dot = memrchr(argument + start, '.', end - start);
    snprintf(name, PATH_MAX, "%.*s",
             (int)(dot && dot > argument + start ? dot - (argument + start) : (int)(end - start)), argument + start);
    return argument;
}

static bool add_model_arguments(pd_settings *settings, const pd_flags *flags, pd_error *err)
{
    for (size_t i = 0; i < flags->model_count; i++) {
        char name[PATH_MAX];
        const char *file = split_argument(flags->models[i], name);
        pd_model_settings *model = pd_settings_model(settings, name, err);

        if (!model)
            return false;
        if (model->is_from_flags)
            return pd_fail(err, PD_BAD_SETTING, "two models are named \"%s\"; name them with NAME=FILE", name);
        model->is_from_flags = true;
        model->file = pd_settings_path(settings, NULL, file, err);
        if (!model->file)
            return false;
    }
    return true;
}

static bool apply_flags(pd_settings *settings, const pd_flags *flags, pd_error *err)
{
    pd_model_settings *model;

    settings->folder = NULL;

    /* A list on the command line replaces the file's. */
    for (size_t i = 0; i < flags->override_count; i++)
        pd_key_clear_list(flags->overrides[i].key, settings);
    for (size_t i = 0; i < flags->override_count; i++) {
        const pd_override *flag = &flags->overrides[i];
        if (!pd_key_set(flag->key, settings, &settings->model_defaults, flag->value, err))
            return false;
        DL_FOREACH (settings->models, model)
            if (flag->key->is_per_model && !pd_key_set(flag->key, settings, model, flag->value, err))
                return false;
    }
    return add_model_arguments(settings, flags, err);
}

/* The simulators need most of the cores. A second worker sleeps until the first is overloaded, when they wait anyway.
 */
static size_t default_workers(size_t cpus)
{
    return PD_MAX(cpus / CPUS_PER_WORKER, PD_MIN(cpus, 2));
}

/* The file that systemd has put there for LoadCredential=NAME, if any. */
static bool default_to_credential(pd_settings *settings, const char **path, const char *name, pd_error *err)
{
    const char *folder = secure_getenv("CREDENTIALS_DIRECTORY");

    if (*path || !folder)
        return true;

    const char *credential = pd_settings_path(settings, folder, name, err);
    if (credential && access(credential, F_OK) == 0)
        *path = credential;
    return credential != NULL;
}

bool pd_settings_check_guarded(const pd_settings *settings, const pd_address *address, pd_error *err)
{
    return pd_address_is_private(address) || pd_access_needs_token(&settings->access) ||
           pd_fail(err, PD_BAD_SETTING, "other machines could reach %s, so it needs a token: set token_file",
                   address->text);
}

/* All the workers' together, the HTTP one's included, get half of the connections that there can be. */
static size_t max_strangers(const pd_settings *settings)
{
    struct rlimit descriptors;

    getrlimit(RLIMIT_NOFILE, &descriptors);

    size_t share = PD_MIN(settings->max_connections, descriptors.rlim_cur) / 2 / (settings->workers + 1);
    return PD_MAX(PD_MIN(share, STRANGERS_MAX), 1);
}

static bool complete_access(pd_settings *settings, pd_error *err)
{
    settings->access.publishers = settings->publishers;
    settings->access.max_strangers = max_strangers(settings);
    settings->access.timeout_ns = settings->auth_timeout_ms * PD_MILLISECOND;
    if (!default_to_credential(settings, &settings->token_file, "token", err) ||
        !default_to_credential(settings, &settings->publish_token_file, "publish_token", err) ||
        !pd_access_read_tokens(&settings->access, settings->token_file, settings->publish_token_file, err))
        return false;
    for (size_t i = 0; i < settings->listen.count; i++)
        if (!pd_settings_check_guarded(settings, &settings->listen.items[i], err))
            return false;
    return true;
}

static bool complete(pd_settings *settings, pd_error *err)
{
    const pd_model_settings *model;

    DL_FOREACH (settings->models, model)
        if (!model->file)
            return pd_fail(err, PD_BAD_SETTING, "model \"%s\" has no file; give it one with `file:`", model->name);
    if (settings->workers == 0)
        settings->workers = settings->cpus.count ? settings->cpus.count : default_workers(pd_usable_cpus());
    if (settings->cpus.count > 0 && settings->cpus.count < settings->workers)
        return pd_fail(err, PD_BAD_SETTING, "there are %zu workers, but `cpus` lists only %zu; each needs its own",
                       (size_t)settings->workers, settings->cpus.count);
    return complete_access(settings, err);
}

pd_settings *pd_settings_load(const pd_flags *flags, pd_error *err)
{
    pd_settings *settings = calloc(1, sizeof *settings);

    if (!settings) {
        pd_fail_memory(err);
        return NULL;
    }
    pd_keys_set_defaults(settings);
    if ((!flags->config || pd_settings_read_file(settings, flags->config, err)) && apply_flags(settings, flags, err) &&
        pd_model_folder_add(settings, err) && complete(settings, err))
        return settings;
    pd_settings_free(settings);
    return NULL;
}

void pd_settings_free(pd_settings *settings)
{
    if (settings)
        pd_arena_free(&settings->arena);
    free(settings);
}
