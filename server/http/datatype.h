/* The Open Inference Protocol's names for element types. */
#ifndef PD_HTTP_DATATYPE_H
#define PD_HTTP_DATATYPE_H

#include "http/buffer.h"

const char *pd_datatype_name(pd_dtype dtype);

bool pd_datatype_parse(const char *name, pd_dtype *dtype, pd_error *err);

/* Opens a JSON object with a tensor's name, datatype and shape. */
void pd_put_tensor(pd_http_buffer *buffer, const char *name, pd_dtype dtype, const int64_t dims[], size_t rank);

#endif
