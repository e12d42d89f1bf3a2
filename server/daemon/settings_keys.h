/* Every setting, as a row of one table. The file's keys, the flags and --help all come from it. */
#ifndef PD_SETTINGS_KEYS_H
#define PD_SETTINGS_KEYS_H

#include "daemon/settings.h"

struct pd_key {
    const char *name;
    size_t offset;     /* in pd_settings, or in pd_model_settings */
    bool is_per_model; /* at the top level it then sets the default */
    bool is_list;      /* each value adds to it; the count is its first member */
    bool is_path;      /* held as an absolute path, and needs no parse() */
    bool (*parse)(const pd_key *key, const char *text, void *value, pd_error *err);
    const char *placeholder;
    const char *initial; /* NULL where the help explains the default */
    const char *help;
    uint64_t least, most;
    const char *const *choices;
};

extern const pd_key pd_keys[];
extern const size_t pd_key_count;

const pd_key *pd_key_find(const char *name);

bool pd_key_set(const pd_key *key, pd_settings *settings, pd_model_settings *model, const char *text, pd_error *err);

/* Does nothing to a key that is not a list. */
void pd_key_clear_list(const pd_key *key, pd_settings *settings);

void pd_keys_set_defaults(pd_settings *settings);

#endif
