#include "import/read.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "import/folder.h"
#include "import/launch.h"
#include "import/onnx/flatten.h"
#include "import/onnx/wire.h"

/* Besides twice the file's size, for its graph and for weights in other files. */
enum { SPARE_MB = 64 };

typedef struct {
    const char *path; /* or NULL, if `file` is given */
    pd_bytes file;
    pd_flat_model *flat;
} reading;

static void flatten_plain_onnx(pd_job *job, void *context)
{
    const reading *r = context;
    const pd_bytes file = r->path ? pd_read_model(job, r->path) : r->file;

    if (!pd_begins_with(file, PD_ONNX_START) || pd_wire_check(job, file) != PD_WIRE_SOUND)
        return;

    Onnx__ModelProto *model = pd_wire_unpack(job, &onnx__model_proto__descriptor, file);
    if (model->n_functions > 0) /* their calls share memory, so no limit on it bounds the time */
        return;
    pd_onnx_flatten(job, model, r->path);
    *r->flat = (pd_flat_model){model, job->arena};
    job->arena = (pd_arena){0};
}

static bool read_here(reading r, pd_model_limits limits)
{
    pd_error ignored;

    /* A job allows the file that much, and itself that much again. */
    limits.max_import_mb = PD_MIN(limits.max_import_mb / 2, 2 * r.file.size / PD_MIB + SPARE_MB);
    if (r.file.size < limits.max_import_mb * PD_MIB && pd_job_run(&limits, flatten_plain_onnx, &r, &ignored) &&
        r.flat->onnx && pd_flat_shed_garbage(r.flat, &ignored))
        return true;
    pd_arena_free(&r.flat->arena);
    *r.flat = (pd_flat_model){0};
    return false;
}

bool pd_read_plain_onnx(pd_bytes file, const pd_model_limits *limits, pd_flat_model *flat)
{
    return read_here((reading){NULL, file, flat}, *limits);
}

/* 0 unless it begins as ONNX does. A pipe is not opened: it may never end, and can be read only once. */
static size_t size_if_onnx(const char *path)
{
    struct stat status;
    char first = 0;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;

    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;

    const bool is_onnx = read(fd, &first, 1) == 1 && first == *PD_ONNX_START;
    close(fd);
    return is_onnx ? (size_t)status.st_size : 0;
}

static bool take_packed(pd_bytes packed, const pd_model_limits *limits, pd_flat_model *flat, pd_error *err)
{
    flat->arena.limit = limits->max_model_mb * PD_MIB;

    const bool ok = pd_flat_unpack(packed, flat, err);
    if (!ok && err->code == PD_BAD_MODEL)
        pd_error_append(err, "; raise max_model_mb");
    free(packed.data);
    return ok;
}

bool pd_read_model_file(const char *path, const pd_model_limits *limits, pd_flat_model *flat, pd_error *err)
{
    const size_t size = size_if_onnx(path);
    pd_bytes packed;

    return (size > 0 && read_here((reading){path, {.size = size}, flat}, *limits)) ||
           (pd_import_file(path, limits, &packed, err) && take_packed(packed, limits, flat, err));
}

bool pd_read_model_bytes(pd_bytes file, const pd_model_limits *limits, pd_flat_model *flat, pd_error *err)
{
    pd_bytes packed;

    return pd_read_plain_onnx(file, limits, flat) ||
           (pd_import_bytes(file, limits, &packed, err) && take_packed(packed, limits, flat, err));
}
