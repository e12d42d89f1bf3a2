/* The parsers behind tensor_file.h.
 *
 * A `block` is from malloc, and has a NUL after its bytes. A parser may put another in its place; whichever is there
 * afterwards holds the result, and is the caller's to free, also after a failure. */
#ifndef PD_FORMATS_H
#define PD_FORMATS_H

#include "client/ctl/tensor_file/elements.h"

/* Reads a file's bytes in whichever format they have. The path only settles doubts. */
bool pd_input_parse(const char *path, const pd_signature *signature, size_t input, pd_bytes *block, pd_tensor *tensor,
                    pd_error *err);

/* Whether a command's argument is JSON, rather than a file's name. */
bool pd_input_is_literal(const char *argument);

bool pd_npy_has_magic(pd_bytes file);

/* The result is row-major and little-endian. */
bool pd_npy_parse(pd_bytes *block, pd_tensor *tensor, pd_error *err);

/* The caller frees file->data. */
bool pd_npy_pack(const pd_tensor *tensor, pd_bytes *file, pd_error *err);

/* Replaces an archive with its array of that name or, if `takes_any`, with its only one. */
bool pd_npz_extract(pd_bytes *block, const char *name, bool takes_any, pd_error *err);

/* These add a text's numbers to `elements`, and say how the text arranged them. A CSV's header may name inputs. */
bool pd_json_parse(const char *text, pd_elements *elements, pd_shape *shape, pd_error *err);
bool pd_csv_parse(const char *text, const pd_signature *signature, size_t input, pd_elements *elements, pd_shape *shape,
                  pd_error *err);

/* The shape that numbers arranged as `written` have as an input to the port, or `written` if none suits. */
pd_shape pd_fit_shape(const pd_shape *written, const pd_port *port);

#endif
