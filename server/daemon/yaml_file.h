/* Walks a YAML file that a person typed, and keeps track of the line for errors. */
#ifndef PD_YAML_FILE_H
#define PD_YAML_FILE_H

#include <yaml.h>

#include "common/error.h"
#include "common/util.h"

typedef struct pd_yaml pd_yaml;

/* The caller sets the first member alone. */
struct pd_yaml {
    bool (*read_root)(pd_yaml *in, const yaml_node_t *root, pd_error *err); /* not called if there are only comments */
    yaml_document_t document;
    size_t line; /* of what is being read, from 0 */
};

/* An error starts with the file and the line. */
bool pd_yaml_read_file(pd_yaml *in, const char *path, pd_error *err);

/* Gives a node, and makes its line the current one. */
const yaml_node_t *pd_yaml_visit(pd_yaml *in, int index);

bool pd_yaml_is_empty(const yaml_node_t *node);

/* A scalar's text, which lasts while the file is being read. `what` names it in the error. */
const char *pd_yaml_text(const yaml_node_t *node, const char *what, pd_error *err);

typedef bool pd_yaml_pair_reader(pd_yaml *in, const char *name, int value, void *context, pd_error *err);

/* Refuses a key that comes twice. `what` says what was expected, if the node is no mapping. */
bool pd_yaml_read_mapping(pd_yaml *in, const yaml_node_t *node, const char *what, pd_yaml_pair_reader *read_pair,
                          void *context, pd_error *err);

/* How far a typed key is from a valid one. */
size_t pd_yaml_slip(const char *typed, const char *key);

#endif
