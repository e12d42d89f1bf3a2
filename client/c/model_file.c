#include "client/c/model_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "common/file.h"

#define LARGEST (128 * PD_MIB) /* half the default max_frame_mb */

/* The key that every tensor with external data has, as protobuf spells it. */
#define EXTERNAL_DATA_KEY "\x0A\x08location"

/* ModelProto.graph, GraphProto.initializer and TensorProto.raw_data: nearly all of an ONNX file. */
static const uint32_t path_to_weights[] = {7, 5, 9, 0};

/* Searches all but the field at the end of `skipped`. Other formats than ONNX soon stop being fields. */
static bool mentions_external_data(pd_bytes message, const uint32_t *skipped)
{
    for (pd_field field; pd_take_field(&message, &field) == PD_WIRE_SOUND;) {
        if (field.number == *skipped
                ? skipped[1] && mentions_external_data(field.payload, skipped + 1)
                : memmem(field.payload.data, field.payload.size, EXTERNAL_DATA_KEY, strlen(EXTERNAL_DATA_KEY)) != NULL)
            return true;
    }
    return false;
}

bool pd_read_to_publish(const char *path, pd_bytes *file)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !pd_file_read(path, LARGEST, file, &(pd_error){0}))
        return false;
    if (!mentions_external_data(*file, path_to_weights))
        return true;
    free(file->data);
    return false;
}
