/* Reads a model's inputs as users give them on a command line, and writes its outputs to a file.
 *
 * An INPUT is a .npy, .csv or .json file, "-" for standard input, or a JSON
 * literal. A .npy file keeps its own type and shape. Text has neither, so it
 * takes the port's type and may lack the batch axis or have flat rows.
 *
 * Threads: any. The calls block on the disk, and need the "C" LC_NUMERIC. */
#ifndef PD_TENSOR_FILE_H
#define PD_TENSOR_FILE_H

#include "common/arena.h"
#include "common/util.h"

/* The tensor's elements live in the arena. Its shape is not checked against the port: the daemon does that. */
bool pd_input_read(const char *input, const pd_port *port, pd_arena *arena, pd_tensor *tensor, pd_error *err);

/* Fills in the value for each of the signature's inputs, or NULL. An argument
 * is NAME=VALUE, or a bare VALUE for the first input still without one. */
bool pd_inputs_assign(char *const arguments[], size_t count, const pd_signature *signature, const char *values[],
                      pd_error *err);

/* Assigns the arguments as above, and reads one tensor for each of the signature's inputs. */
bool pd_inputs_read(char *const arguments[], size_t count, const pd_signature *signature, pd_arena *arena,
                    pd_tensor tensors[], pd_error *err);

/* The bytes of a .npz file with one member for each tensor, named after its port. The caller frees npz->data. */
bool pd_npz_pack(const pd_port ports[], const pd_tensor tensors[], size_t count, pd_bytes *npz, pd_error *err);

#endif
