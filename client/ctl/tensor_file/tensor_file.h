/* Reads a model's inputs as users give them on a command line, and writes its outputs to a file.
 *
 * An INPUT is a .npy, .npz, CSV or JSON file, "-" for standard input, or a JSON
 * literal. NumPy's files keep their own type and shape. Text has neither, so it
 * takes the port's type and may lack the batch axis or have flat rows.
 *
 * Threads: any. The calls block on the disk. */
#ifndef PD_TENSOR_FILE_H
#define PD_TENSOR_FILE_H

#include "common/error.h"
#include "common/util.h"

/* Starts as zeros. The tensors may be unaligned. Their shapes are not checked against the ports: the daemon does that.
 */
typedef struct {
    pd_tensor tensors[PD_MAX_PORTS];
    pd_bytes blocks[PD_MAX_PORTS]; /* that hold their elements */
} pd_given_inputs;

/* Fills in the value for each of the signature's inputs, or NULL. An argument
 * is NAME=VALUE, or a bare VALUE for the first input still without one. */
bool pd_assign_arguments(char *const arguments[], size_t count, const pd_signature *signature, const char *values[],
                         pd_error *err);

/* Assigns the arguments as above, and reads one tensor for each of the signature's inputs. */
bool pd_given_inputs_read(pd_given_inputs *inputs, char *const arguments[], size_t count, const pd_signature *signature,
                          pd_error *err);

/* Needed after a failure too. */
void pd_given_inputs_free(pd_given_inputs *inputs);

/* The bytes of a .npz file with one member for each tensor, named after its port. The caller frees npz->data. */
bool pd_npz_pack(const pd_port ports[], const pd_tensor tensors[], size_t count, pd_bytes *npz, pd_error *err);

#endif
