/* Runs the import program, which turns a model file into flat, checked ONNX.
 *
 * It is a child process under limits of memory and time, so that no file can
 * take its caller down. It must lie beside the running program. These calls
 * block until it ends; any thread but a worker may make them. */
#ifndef PD_LAUNCH_H
#define PD_LAUNCH_H

#include "common/error.h"
#include "common/model_limits.h"
#include "common/util.h"

/* The caller frees onnx->data. A refusal is PD_BAD_MODEL, and its message does not repeat the path. */
bool pd_import_file(const char *path, const pd_model_limits *limits, pd_bytes *onnx, pd_error *err);

/* The same for a file's contents, which are borrowed. The child then reads no file that they name. */
bool pd_import_bytes(pd_bytes file, const pd_model_limits *limits, pd_bytes *onnx, pd_error *err);

#endif
