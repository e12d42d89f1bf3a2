/* The parsers behind tensor_file.h. Each borrows bytes that are followed by a NUL. */
#ifndef PD_FORMATS_H
#define PD_FORMATS_H

#include "client/ctl/tensor_file/elements.h"

bool pd_npy_has_magic(pd_bytes file);

/* The result is row-major, little-endian and in the arena. */
bool pd_npy_parse(pd_bytes file, pd_arena *arena, pd_tensor *tensor, pd_error *err);

/* The caller frees file->data. */
bool pd_npy_pack(const pd_tensor *tensor, pd_bytes *file, pd_error *err);

/* Adds a text's numbers to `elements`, and says how the text arranged them. */
typedef bool pd_text_parser(const char *text, pd_elements *elements, pd_shape *shape, pd_error *err);

pd_text_parser pd_csv_parse, pd_json_parse;

/* The shape that numbers arranged as `written` have as an input to the port, or `written` if none suits. */
pd_shape pd_fit_shape(const pd_shape *written, const pd_port *port);

#endif
