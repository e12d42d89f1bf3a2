/* Reads a model for the engine, from a file of any format that we know.
 *
 * A child process and the copies to and from it take several times as long as all the rest of loading. So plain
 * ONNX, which only our own code reads, and in time and memory that follow from its size, is flattened here.
 * Everything else goes to the import program, and so does whatever is refused here.
 *
 * Threads: these block, so any thread but a worker. A refusal is as in launch.h. */
#ifndef PD_IMPORT_READ_H
#define PD_IMPORT_READ_H

#include "common/model_limits.h"
#include "flat/model.h"

bool pd_read_model_file(const char *path, const pd_model_limits *limits, pd_flat_model *flat, pd_error *err);

/* The same for a file's contents, which are borrowed. No file that they name is read. */
bool pd_read_model_bytes(pd_bytes file, const pd_model_limits *limits, pd_flat_model *flat, pd_error *err);

/* Only what is done in this process: false, with no reason, for a file that needs the import program. */
bool pd_read_plain_onnx(pd_bytes file, const pd_model_limits *limits, pd_flat_model *flat);

#endif
