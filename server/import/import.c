/* A file's format is told from its content: extensions are wrong too often. */
#include "import/import.h"

#include <errno.h>
#include <sys/stat.h>

#include "import/folder.h"
#include "import/foreign.h"
#include "import/keras/keras.h"
#include "import/onnx/flatten.h"
#include "import/onnx/wire.h"
#include "import/unzip.h"

#define SAVED_MODEL                                                                             \
    "a TensorFlow SavedModel; save the model with model.save(\"model.keras\"), or convert it: " \
    "python -m tf2onnx.convert --saved-model FOLDER --output model.onnx"

static Onnx__ModelProto *read_onnx(pd_job *job, pd_bytes file)
{
    const pd_wire_verdict verdict = pd_wire_check(job, file);

    if (verdict == PD_WIRE_SOUND)
        return pd_wire_unpack(job, &onnx__model_proto__descriptor, file);
    pd_refuse_foreign_file(job, file);
    if (!pd_begins_with(file, PD_ONNX_START))
        pd_refuse(job, "it is not a model; " PD_FORMATS);
    if (verdict == PD_WIRE_TRUNCATED)
        pd_refuse(job, "the ONNX file is truncated after %zu bytes; copy or export it again", file.size);
    pd_refuse(job, "it is a damaged ONNX file, or another kind of protobuf; " PD_FORMATS);
}

static Onnx__ModelProto *read_archive(pd_job *job, pd_bytes file)
{
    pd_zip *zip = pd_zip_open(job, file);
    bool is_alone;

    pd_refuse_foreign_archive(job, zip);

    const char *folder = pd_zip_find(zip, PD_KERAS_CONFIG, &is_alone);
    if (!folder)
        pd_refuse(job, "it is a zip archive, but not one that Keras saved; unpack it; " PD_FORMATS);
    if (!is_alone)
        pd_refuse(job, "it is a zip archive of several models; unpack it, and name one");

    const pd_bytes config = pd_zip_read(zip, folder, PD_KERAS_CONFIG);
    const pd_bytes metadata = pd_zip_read(zip, folder, PD_KERAS_METADATA);
    return pd_keras_from_parts(job, config, metadata, pd_zip_read(zip, folder, PD_KERAS_WEIGHTS));
}

static bool is_a(mode_t type, const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static Onnx__ModelProto *read_folder(pd_job *job, const char *folder)
{
    const char *anchor = pd_format(job, "%s/" PD_KERAS_WEIGHTS, folder);

    if (is_a(S_IFREG, pd_format(job, "%s/saved_model.pb", folder)))
        pd_refuse(job, "it is " SAVED_MODEL);
    if (!is_a(S_IFREG, anchor))
        pd_refuse(job, "it is a folder, and not one that Keras saved; name the model's file");

    const pd_bytes config = pd_read_beside(job, anchor, PD_KERAS_CONFIG, 0, PD_TO_THE_END);
    const pd_bytes metadata = pd_read_beside(job, anchor, PD_KERAS_METADATA, 0, PD_TO_THE_END);
    return pd_keras_from_parts(job, config, metadata, pd_read_model(job, anchor));
}

static Onnx__ModelProto *read_any(pd_job *job, const char *path)
{
    if (path && is_a(S_IFDIR, path))
        return read_folder(job, path);
    if (path && pd_same(basename(path), "saved_model.pb"))
        pd_refuse(job, "it is part of " SAVED_MODEL);

    const pd_bytes file = pd_read_model(job, path);
    if (file.size == 0)
        pd_refuse(job, "the file is empty");
    if (pd_begins_with(file, "PK"))
        return read_archive(job, file);
    if (pd_begins_with(file, "\x89HDF"))
        return pd_keras_from_hdf5(job, file);
    return read_onnx(job, file);
}

typedef struct {
    ProtobufCBuffer buffer;
    const char *path;
    FILE *out;
} transfer;

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    if (size > 0)
        fwrite(data, 1, size, PD_CONTAINER(buffer, transfer, buffer)->out);
}

static void import(pd_job *job, void *context)
{
    transfer *t = context;
    Onnx__ModelProto *model = read_any(job, t->path);

    pd_onnx_flatten(job, model, t->path);
    onnx__model_proto__pack_to_buffer(model, &t->buffer);
    if (fflush(t->out) != 0 || ferror(t->out))
        pd_refuse(job, "cannot write the result: %s", strerror(errno));
}

bool pd_import(const char *path, const pd_model_limits *limits, FILE *out, pd_error *err)
{
    return pd_job_run(limits, import, &(transfer){{append}, path, out}, err);
}
