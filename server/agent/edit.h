/* Adds nodes in front of a graph and behind it, without copying or changing what it has.
 *
 * The engine lets a name be defined again, and readers see the latest. So a node
 * in front can replace an input for the whole model, with nothing renamed.
 *
 * Errors are sticky: after the first, the functions that add give NULL, and accept it. */
#ifndef PD_AGENT_EDIT_H
#define PD_AGENT_EDIT_H

#include <onnx.pb-c.h>

#include "common/arena.h"
#include "common/util.h"

typedef struct {
    Onnx__GraphProto graph; /* the result; its lists of nodes, initializers and ports are its own */
    const Onnx__GraphProto *original;
    const char *subject; /* names the nodes that are added, for errors and profiles */
    size_t node_room, initializer_room;
    uint64_t next_name;
    pd_arena arena;
    pd_error *err;
    bool failed;
} pd_edit;

/* Fails the edit with PD_BAD_SETTING. */
#define pd_edit_refuse(edit, ...) ((edit)->failed = true, pd_fail((edit)->err, PD_BAD_SETTING, __VA_ARGS__))

/* Starts with the graph's ports and initializers, and no nodes. The caller frees edit->arena. */
bool pd_edit_begin(pd_edit *edit, const Onnx__GraphProto *graph, pd_error *err);

void *pd_edit_allocate(pd_edit *edit, size_t count, size_t size);

/* Adds the model's own nodes: what came before is in front, and what follows is behind. */
bool pd_edit_add_model(pd_edit *edit);

/* ---- Nodes and constants ---- */

/* Adds an operator of the newest opset, whatever the model's. An input of "" is absent. Outputs get fresh names. */
Onnx__NodeProto *pd_edit_node(pd_edit *edit, const char *op, const char *const inputs[], size_t input_count,
                              size_t output_count);

static inline const char *pd_edit_result(const Onnx__NodeProto *node, size_t output)
{
    return node ? node->output[output] : NULL;
}

#define PD_EDIT_NODE(edit, op, output_count, ...) \
    pd_edit_node(edit, op, (const char *[]){__VA_ARGS__}, PD_COUNT(((const char *[]){__VA_ARGS__})), output_count)
#define PD_EDIT_APPLY(edit, op, ...) pd_edit_result(PD_EDIT_NODE(edit, op, 1, __VA_ARGS__), 0)

/* These give a node its one attribute. They borrow their arguments, as does everything here. */
void pd_edit_set_int(pd_edit *edit, Onnx__NodeProto *node, const char *name, int64_t value);
void pd_edit_set_ints(pd_edit *edit, Onnx__NodeProto *node, const char *name, int64_t *values, size_t count);

/* A constant that broadcasts against `x`: a scalar, or one value for each element of a row of x. */
const char *pd_edit_row_values(pd_edit *edit, const char *x, const float *values, size_t count);

/* Makes `name` stand for `value` from here on. */
bool pd_edit_define(pd_edit *edit, const char *name, const char *value);

/* ---- Ports ---- */

/* What a port declares. Without a shape it has any_rank; if it is no tensor, its dtype is 0. */
pd_port pd_edit_describe(const Onnx__ValueInfoProto *info);

/* The original's float input or output of that name, or its first for "". `key` is the setting that names it. */
bool pd_edit_find_input(pd_edit *edit, const char *key, const char *name, pd_port *port);
bool pd_edit_find_output(pd_edit *edit, const char *key, const char *name, pd_port *port);

/* The elements in one row, or PD_FREE if the port does not say. */
int64_t pd_port_row_size(const pd_port *port);

/* Refuses a setting that has more than one value, and not one for each element of a row. */
bool pd_edit_check_count(pd_edit *edit, const char *key, size_t count, const pd_port *port);

/* Call it in front. Gives a name for the new input that the model's own tensors cannot hide. */
const char *pd_edit_add_input(pd_edit *edit, const pd_port *port);

/* Call it last, since the port's name may hide one of the model's. */
bool pd_edit_insert_output(pd_edit *edit, size_t position, const pd_port *port, const char *value);

void pd_edit_remove_output(pd_edit *edit, const char *name);

#endif
