/* A .npz file is a zip archive of .npy files. It is built in memory, so that the caller decides how to store it. */
#include <stdlib.h>
#include <zip.h>

#include "client/ctl/tensor_file/formats.h"
#include "client/ctl/tensor_file/tensor_file.h"

static bool fail_zip(zip_error_t *cause, pd_error *err)
{
    return pd_fail(err, PD_SYSTEM, "cannot make the archive: %s", zip_error_strerror(cause));
}

/* Two outputs may share a name; two members may not. */
static const char *unused_name(zip_t *archive, const char *name, pd_arena *arena, pd_error *err)
{
    const char *member = pd_arena_printf(arena, err, "%s.npy", name);

    for (int copy = 1; member && zip_name_locate(archive, member, 0) >= 0; copy++)
        member = pd_arena_printf(arena, err, "%s_%d.npy", name, copy);
    return member;
}

static bool add_member(zip_t *archive, const char *member, const pd_tensor *tensor, pd_error *err)
{
    pd_bytes npy;

    if (!pd_npy_pack(tensor, &npy, err))
        return false;

    zip_source_t *source = zip_source_buffer(archive, npy.data, npy.size, true);
    if (!source) {
        free(npy.data);
        return fail_zip(zip_get_error(archive), err);
    }

    const zip_int64_t index = zip_file_add(archive, member, source, ZIP_FL_ENC_GUESS);
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return fail_zip(zip_get_error(archive), err);
    return true;
}

static bool write_archive(zip_source_t *buffer, const pd_port ports[], const pd_tensor tensors[], size_t count,
                          pd_error *err)
{
    zip_t *archive = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    pd_arena names = {0};
    bool ok = true;

    if (!archive)
        return pd_fail_memory(err);
    zip_source_keep(buffer); /* the archive would free it */
    for (size_t i = 0; ok && i < count; i++) {
        const char *member = unused_name(archive, ports[i].name, &names, err);
        ok = member && add_member(archive, member, &tensors[i], err);
    }
    ok = ok && (zip_close(archive) == 0 || fail_zip(zip_get_error(archive), err));
    if (!ok)
        zip_discard(archive);
    pd_arena_free(&names);
    return ok;
}

static bool copy_out(zip_source_t *buffer, pd_bytes *npz, pd_error *err)
{
    zip_stat_t facts;

    if (zip_source_stat(buffer, &facts) != 0 || zip_source_open(buffer) != 0)
        return fail_zip(zip_source_error(buffer), err);
    *npz = (pd_bytes){malloc(facts.size), facts.size};
    if (!npz->data)
        return pd_fail_memory(err);
    if (zip_source_read(buffer, npz->data, npz->size) == (zip_int64_t)npz->size)
        return true;
    free(npz->data);
    *npz = (pd_bytes){0};
    return fail_zip(zip_source_error(buffer), err);
}

bool pd_npz_pack(const pd_port ports[], const pd_tensor tensors[], size_t count, pd_bytes *npz, pd_error *err)
{
    zip_source_t *buffer = zip_source_buffer_create(NULL, 0, false, NULL);

    *npz = (pd_bytes){0};
    if (!buffer)
        return pd_fail_memory(err);

    const bool ok = write_archive(buffer, ports, tensors, count, err) && copy_out(buffer, npz, err);
    zip_source_free(buffer);
    return ok;
}
