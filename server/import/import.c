/* A file's format is told from its content: extensions are wrong too often. */
#include "import/import.h"

#include <errno.h>
#include <sys/stat.h>

#include "import/folder.h"
#include "import/keras/keras.h"
#include "import/onnx/flatten.h"
#include "import/onnx/wire.h"
#include "import/unzip.h"

#define SIGNATURE(text) text, sizeof(text) - 1
#define FORMATS "predictd reads ONNX, .keras and Keras .h5 files"
#define EXPORT_TORCH "export the model to ONNX: torch.onnx.export(model, (example_input,), \"model.onnx\")"
#define PICKLE "it is a Python pickle, which only Python can read; export the model to ONNX with torch.onnx or skl2onnx"

static const struct {
    size_t offset;
    const char *signature;
    size_t size;
    const char *reason;
} other_files[] = {
    {0, SIGNATURE("version https://git-lfs"), "it is a Git LFS pointer, not the model; fetch that with `git lfs pull`"},
    {8, SIGNATURE("{\""), "it is a safetensors file, which holds weights without the architecture; " EXPORT_TORCH},
    {4, SIGNATURE("TFL3"),
     "it is a TensorFlow Lite model; convert it: python -m tf2onnx.convert --tflite FILE "
     "--output model.onnx"},
    {4, SIGNATURE("ORTM"), "it is in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, SIGNATURE("GGUF"), "it is a GGUF file; " FORMATS},
    {0, SIGNATURE("\x93NUMPY"), "it is a NumPy array, not a model; " FORMATS},
    {0, SIGNATURE("\x80\x02"), PICKLE},
    {0, SIGNATURE("\x80\x03"), PICKLE},
    {0, SIGNATURE("\x80\x04"), PICKLE},
    {0, SIGNATURE("\x80\x05"), PICKLE},
    {0, SIGNATURE("\x1f\x8b"), "it is compressed with gzip; unpack it first"},
    {0,
     SIGNATURE("\xfd"
               "7zXZ"),
     "it is compressed with xz; unpack it first"},
    {257, SIGNATURE("ustar"), "it is a tar archive; unpack it first"},
    {0, SIGNATURE("{"), "it is JSON, which may describe an architecture but holds no weights; " FORMATS},
};

static const struct {
    const char *member, *reason;
} other_archives[] = {
    {"policy.pth", "it is a Stable-Baselines3 archive, which only Python can read; export model.policy to ONNX with "
                   "torch.onnx.export, or pass the loaded model to predictd.serve"},
    {"data.pkl", "it is a PyTorch checkpoint, which only Python can read; " EXPORT_TORCH},
    {"archive_format", "it is a torch.export archive, which only Python can read; " EXPORT_TORCH},
};

static bool has_signature(pd_bytes file, size_t offset, const char *signature, size_t size)
{
    return file.size >= offset + size && memcmp(file.data + offset, signature, size) == 0;
}

/* Asked only of what is not ONNX, which has no signature and may resemble any of these. */
static void refuse_other_files(pd_job *job, pd_bytes file)
{
    const char *text = (const char *)file.data;

    for (size_t i = 0; i < PD_COUNT(other_files); i++)
        if (has_signature(file, other_files[i].offset, other_files[i].signature, other_files[i].size))
            pd_refuse(job, "%s", other_files[i].reason);
    if (text[strspn(text, " \t\r\n")] == '<')
        pd_refuse(job, "it is a web page, not a model; download the raw file");
}

static Onnx__ModelProto *read_onnx(pd_job *job, pd_bytes file)
{
    const pd_wire_verdict verdict = pd_wire_check(job, file);

    if (verdict == PD_WIRE_SOUND)
        return pd_wire_unpack(job, &onnx__model_proto__descriptor, file);
    refuse_other_files(job, file);
    if (!has_signature(file, 0, SIGNATURE("\x08"))) /* the tag of ir_version, which every exporter writes first */
        pd_refuse(job, "it is not a model; " FORMATS);
    if (verdict == PD_WIRE_TRUNCATED)
        pd_refuse(job, "the ONNX file is truncated after %zu bytes; copy or export it again", file.size);
    pd_refuse(job, "it is a damaged ONNX file, or another kind of protobuf; " FORMATS);
}

static Onnx__ModelProto *read_archive(pd_job *job, pd_bytes file)
{
    pd_zip *zip = pd_zip_open(job, file);

    for (size_t i = 0; i < PD_COUNT(other_archives); i++)
        if (pd_zip_has(zip, other_archives[i].member))
            pd_refuse(job, "%s", other_archives[i].reason);
    if (!pd_zip_has(zip, PD_KERAS_CONFIG))
        pd_refuse(job, "it is a zip archive, but not one that Keras saved; unpack it; " FORMATS);

    const pd_bytes config = pd_zip_read(job, zip, PD_KERAS_CONFIG);
    const pd_bytes metadata = pd_zip_read(job, zip, PD_KERAS_METADATA);
    return pd_keras_from_parts(job, config, metadata, pd_zip_read(job, zip, PD_KERAS_WEIGHTS));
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
        pd_refuse(job, "it is a TensorFlow SavedModel; save the model with model.save(\"model.keras\"), or convert it: "
                       "python -m tf2onnx.convert --saved-model FOLDER --output model.onnx");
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

    const pd_bytes file = pd_read_model(job, path);
    if (file.size == 0)
        pd_refuse(job, "the file is empty");
    if (has_signature(file, 0, SIGNATURE("PK")))
        return read_archive(job, file);
    if (has_signature(file, 0, SIGNATURE("\x89HDF")))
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
    if (onnx__model_proto__get_packed_size(model) > INT32_MAX)
        pd_refuse(job, "with its weights it is larger than the limit of 2 GiB");
    onnx__model_proto__pack_to_buffer(model, &t->buffer);
    if (fflush(t->out) != 0 || ferror(t->out))
        pd_refuse(job, "cannot write the result: %s", strerror(errno));
}

bool pd_import(const char *path, const pd_model_limits *limits, FILE *out, pd_error *err)
{
    return pd_job_run(limits, import, &(transfer){{append}, path, out}, err);
}
