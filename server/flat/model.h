/* A flat model: the one form of ONNX that the importer writes and the engine reads.
 *
 * It is still standard ONNX, in which, subgraphs included:
 * - every numeric tensor is dense raw_data of the right size, never external or bfloat16;
 * - no input is also an initializer;
 * - there are no functions, and the default domain is spelled "";
 * - nodes are in topological order, and each name is defined once in its graph;
 * - names are UTF-8, and graphs keep to the limits on nodes and nesting.
 *
 * It passes from hand to hand unpacked, so that its weights are not copied on the way. */
#ifndef PD_FLAT_MODEL_H
#define PD_FLAT_MODEL_H

#include <onnx.pb-c.h>

#include "common/arena.h"
#include "common/util.h"

/* Starts as {0}. Whoever has it last frees the arena, also after a failure to fill it. */
typedef struct {
    Onnx__ModelProto *onnx;
    pd_arena arena;
} pd_flat_model;

/* The bytes must be flat already: nothing here bounds their nesting. */
bool pd_flat_unpack(pd_bytes packed, pd_flat_model *flat, pd_error *err);

/* Makes a copy that shares nothing with `onnx`, by way of its packed form, which is left in `scratch`. */
bool pd_flat_copy(const Onnx__ModelProto *onnx, pd_arena *scratch, pd_flat_model *flat, pd_error *err);

/* Moves a model to a new arena if much of its own is no longer part of it. */
bool pd_flat_shed_garbage(pd_flat_model *flat, pd_error *err);

/* The pd_hash() of its packed form. */
uint64_t pd_flat_hash(const Onnx__ModelProto *onnx);

#endif
