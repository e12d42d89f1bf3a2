/* A .npz file is a zip archive of .npy files. It is read and built in memory, so that it may come from or go to a pipe.
 */
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "client/ctl/tensor_file/formats.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "common/arena.h"

#define EXTENSION ".npy"

enum { DEFLATE_RATIO_MAX = 1032 };

/* ---- Reading ---- */

static bool fail_damaged(zip_error_t *cause, pd_error *err)
{
    return pd_fail(err, PD_BAD_INPUT, "cannot read the archive: %s", zip_error_strerror(cause));
}

/* The length of a member's name without its extension; -1 if it is no array. */
static int array_name_length(const char *member)
{
    const char *dot = member ? strrchr(member, '.') : NULL;

    return dot && strcmp(dot, EXTENSION) == 0 ? (int)(dot - member) : -1;
}

static bool find_array(zip_t *archive, const char *name, bool takes_any, zip_uint64_t *index, pd_error *err)
{
    size_t arrays = 0;

    pd_error_set(err, PD_BAD_INPUT, "it has no array \"%s\"", name);
    for (zip_uint64_t i = 0; i < (zip_uint64_t)zip_get_num_entries(archive, 0); i++) {
        const char *member = zip_get_name(archive, i, 0);
        const int length = array_name_length(member);

        if (length < 0)
            continue;
        *index = i;
        if (strlen(name) == (size_t)length && strncmp(member, name, (size_t)length) == 0)
            return true;
        pd_error_append(err, "%s \"%.*s\"", arrays++ ? "," : ", only", length, member);
    }
    if (arrays == 0)
        pd_error_set(err, PD_BAD_INPUT, "it is an archive other than .npz, such as a workbook; save it as CSV");
    return takes_any && arrays == 1;
}

/* Asks for a byte more than it expects, since libzip compares the checksum only at the end. */
static bool read_to_end(zip_file_t *member, pd_bytes contents, pd_error *err)
{
    const zip_int64_t size = zip_fread(member, contents.data, contents.size);

    if (size < 0 || zip_fread(member, contents.data + size, 1) < 0)
        return fail_damaged(zip_file_get_error(member), err);
    contents.data[size] = '\0';
    return (size_t)size == contents.size || pd_fail(err, PD_BAD_INPUT, "the archive is cut short");
}

static bool read_member(zip_t *archive, zip_uint64_t index, size_t archive_size, pd_bytes *contents, pd_error *err)
{
    zip_stat_t facts;

    if (zip_stat_index(archive, index, 0, &facts) != 0)
        return fail_damaged(zip_get_error(archive), err);
    if (facts.size / DEFLATE_RATIO_MAX > archive_size)
        return pd_fail(err, PD_BAD_INPUT, "the archive is damaged: it is too small for its array");
    if (facts.size > PD_INPUT_LIMIT)
        return pd_fail(err, PD_BAD_INPUT, "its array is larger than the limit of %zu MiB", PD_INPUT_LIMIT / PD_MIB);

    zip_file_t *member = zip_fopen_index(archive, index, 0);
    if (!member)
        return fail_damaged(zip_get_error(archive), err);
    *contents = (pd_bytes){malloc(facts.size + 1), facts.size};

    const bool ok = contents->data ? read_to_end(member, *contents, err) : pd_fail_memory(err);
    zip_fclose(member);
    return ok;
}

static zip_t *open_archive(pd_bytes file, pd_error *err)
{
    zip_error_t cause;

    zip_error_init(&cause);

    zip_source_t *source = zip_source_buffer_create(file.data, file.size, false, &cause);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (!archive) {
        fail_damaged(&cause, err);
        zip_source_free(source);
    }
    zip_error_fini(&cause);
    return archive;
}

bool pd_npz_extract(pd_bytes *block, const char *name, bool takes_any, pd_error *err)
{
    zip_t *archive = open_archive(*block, err);
    pd_bytes array = {0};
    zip_uint64_t index = 0;

    if (!archive)
        return false;

    const bool ok =
        find_array(archive, name, takes_any, &index, err) && read_member(archive, index, block->size, &array, err);
    zip_discard(archive);
    free(block->data);
    *block = array;
    return ok;
}

/* ---- Writing ---- */

static bool fail_zip(zip_error_t *cause, pd_error *err)
{
    return pd_fail(err, PD_SYSTEM, "cannot make the archive: %s", zip_error_strerror(cause));
}

/* Two outputs may share a name; two members may not. */
static const char *unused_name(zip_t *archive, const char *name, pd_arena *arena, pd_error *err)
{
    const char *member = pd_arena_printf(arena, err, "%s" EXTENSION, name);

    for (int copy = 1; member && zip_name_locate(archive, member, 0) >= 0; copy++)
        member = pd_arena_printf(arena, err, "%s_%d" EXTENSION, name, copy);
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
