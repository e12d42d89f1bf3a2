#include "import/foreign.h"

#include "common/text.h"

#define EXPORT_TORCH "export the model to ONNX: torch.onnx.export(model, (example_input,), \"model.onnx\")"
#define PICKLE "it is a Python pickle, which only Python can read; export the model to ONNX with torch.onnx or skl2onnx"
#define COMPRESSED(tool) "it is compressed with " tool "; unpack it first"

static const struct {
    size_t offset;
    const char *signature, *reason;
} files[] = {
    {8, "{\"", "it is a safetensors file, which holds weights without the architecture; " EXPORT_TORCH},
    {4, "TFL3",
     "it is a TensorFlow Lite model; convert it: python -m tf2onnx.convert --tflite FILE --output model.onnx"},
    {4, "ORTM", "it is in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, "GGUF", "it is a GGUF file; " PD_FORMATS},
    {0, "\x93NUMPY", "it is a NumPy array, not a model; " PD_FORMATS},
    {0, "\x80\x02", PICKLE},
    {0, "\x80\x03", PICKLE},
    {0, "\x80\x04", PICKLE},
    {0, "\x80\x05", PICKLE},
    {0, "\x1f\x8b", COMPRESSED("gzip")},
    {0, "\3757zXZ", COMPRESSED("xz")},
    {0, "BZh", COMPRESSED("bzip2")},
    {0, "\x28\xb5\x2f\xfd", COMPRESSED("zstd")},
    {0, "7z\xbc\xaf", COMPRESSED("7-Zip")},
    {0, "Rar!", COMPRESSED("RAR")},
    {257, "ustar", "it is a tar archive; unpack it first"},
    {0, "\xFF\xFE", "it is UTF-16 text, as `>` in PowerShell makes of any file; copy the model as it is"},
    {8, "Mac OS X", "it is a file of macOS's metadata; name the one without \"._\""},
};

/* By how they begin, after any white space. */
static const struct {
    const char *start, *reason;
} texts[] = {
    {"{", "it is JSON, which may describe an architecture but holds no weights; " PD_FORMATS},
    {"ir_version", "it is ONNX as text; save it in binary: onnx.save(model, \"model.onnx\")"},
    {"<", "it is a web page, not a model; download the raw file"},
    {"outs:", "it is a DVC pointer, not the model; fetch that with `dvc pull`"},
};

static const struct {
    const char *member, *reason;
} archives[] = {
    {"policy.pth", "it is a Stable-Baselines3 archive, which only Python can read; export model.policy to ONNX with "
                   "torch.onnx.export, or pass the loaded model to predictd.serve"},
    {"data.pkl", "it is a PyTorch checkpoint, which only Python can read; " EXPORT_TORCH},
    {"archive_format", "it is a torch.export archive, which only Python can read; " EXPORT_TORCH},
};

static pd_bytes skip(pd_bytes file, size_t count)
{
    count = PD_MIN(count, file.size);
    return (pd_bytes){file.data + count, file.size - count};
}

void pd_refuse_foreign_file(pd_job *job, pd_bytes file)
{
    pd_bytes text = skip(file, pd_text_mark_size(file.data, file.size));

    for (size_t i = 0; i < PD_COUNT(files); i++)
        if (pd_begins_with(skip(file, files[i].offset), files[i].signature))
            pd_refuse(job, "%s", files[i].reason);
    text = skip(text, strspn((const char *)text.data, " \t\r\n"));
    for (size_t i = 0; i < PD_COUNT(texts); i++)
        if (pd_begins_with(text, texts[i].start))
            pd_refuse(job, "%s", texts[i].reason);
}

void pd_refuse_foreign_archive(pd_job *job, pd_zip *zip)
{
    for (size_t i = 0; i < PD_COUNT(archives); i++)
        if (pd_zip_find(zip, archives[i].member, &(bool){0}))
            pd_refuse(job, "%s", archives[i].reason);
}
