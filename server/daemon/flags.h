/* The daemon's command line. */
#ifndef PD_FLAGS_H
#define PD_FLAGS_H

#include "common/arena.h"

typedef struct pd_key pd_key;

typedef struct {
    const pd_key *key;
    const char *value;
} pd_override;

/* Points into argv. Kept, since a reload applies it to the file again. */
typedef struct {
    const char *config;
    bool check_only;
    int parent_fd; /* -1 for none */
    size_t override_count, model_count;
    pd_override *overrides;
    char **models;
    pd_arena arena;
} pd_flags;

/* Exits after --help and --version, and with status 2 after wrong usage. */
bool pd_flags_parse(int argc, char *argv[], pd_flags *flags, pd_error *err);

void pd_flags_free(pd_flags *flags);

#endif
