#include "http/datatype.h"

static const char *const names[] = {
    [PD_FLOAT32] = "FP32", [PD_UINT8] = "UINT8",  [PD_INT8] = "INT8",     [PD_UINT16] = "UINT16",
    [PD_INT16] = "INT16",  [PD_INT32] = "INT32",  [PD_INT64] = "INT64",   [PD_BOOL] = "BOOL",
    [PD_FLOAT16] = "FP16", [PD_FLOAT64] = "FP64", [PD_UINT32] = "UINT32", [PD_UINT64] = "UINT64",
};

const char *pd_datatype_name(pd_dtype dtype)
{
    return names[dtype];
}

bool pd_datatype_parse(const char *name, pd_dtype *dtype, pd_error *err)
{
    for (*dtype = PD_FLOAT32; *dtype < PD_COUNT(names); ++*dtype)
        if (names[*dtype] && strcmp(names[*dtype], name) == 0)
            return true;
    pd_fail(err, PD_BAD_INPUT, "its datatype is \"%.40s\", expected one of", name);
    for (size_t i = 0; i < PD_COUNT(names); i++)
        if (names[i])
            pd_error_append(err, " %s", names[i]);
    return false;
}

void pd_put_tensor(pd_http_buffer *buffer, const char *name, pd_dtype dtype, const int64_t dims[], size_t rank)
{
    pd_put_string(buffer, "{\"name\":", name);
    pd_put_string(buffer, ",\"datatype\":", names[dtype]);
    pd_put_list(buffer, ",\"shape\":", dims, rank);
}
