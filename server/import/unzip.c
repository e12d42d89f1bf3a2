#include "import/unzip.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zip.h>

#define SEPARATORS "/\\" /* Windows PowerShell writes the second */

struct pd_zip {
    pd_job *job;
    zip_t *archive;
    uint64_t room; /* the bytes that may yet be unpacked */
};

static void discard(void *archive)
{
    zip_discard(archive);
}

pd_zip *pd_zip_open(pd_job *job, pd_bytes file)
{
    zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;

    if (!archive) {
        zip_source_free(source);
        pd_refuse(job, "the zip archive is truncated or damaged; copy or save it again");
    }
    pd_defer(job, discard, archive);
    return PD_NEW(job, pd_zip, job, archive, job->limits->max_unpacked_mb * PD_MIB);
}

/* Gives the last name in a path, and counts the folders before it. */
static const char *split_path(const char *path, size_t *depth)
{
    for (*depth = 0; strpbrk(path, SEPARATORS); ++*depth)
        path = strpbrk(path, SEPARATORS) + 1;
    return path;
}

const char *pd_zip_find(pd_zip *zip, const char *name, bool *is_alone)
{
    const char *folder = NULL;
    size_t least_depth = SIZE_MAX, depth;

    for (zip_int64_t i = zip_get_num_entries(zip->archive, 0); i-- > 0;) {
        const char *path = zip_get_name(zip->archive, (zip_uint64_t)i, 0);
        const char *last = path ? split_path(path, &depth) : NULL;

        if (!last || !pd_same(last, name) || depth > least_depth)
            continue;
        *is_alone = depth < least_depth;
        least_depth = depth;
        folder = pd_copy(zip->job, path, (size_t)(last - path));
    }
    return folder;
}

static void close_member(void *member)
{
    zip_fclose(member);
}

/* Not from the job's arena, which would touch all the memory that a damaged header asks for. */
static pd_bytes make_room(pd_zip *zip, uint64_t size)
{
    if (size > zip->room)
        pd_refuse(zip->job, "it unpacks to more than the limit of %" PRIu64 " MiB; raise max_unpacked_mb",
                  zip->job->limits->max_unpacked_mb);
    zip->room -= size;

    const pd_bytes contents = {calloc(size + 1, 1), size};
    if (!contents.data)
        pd_refuse_for_memory(zip->job);
    pd_defer(zip->job, free, contents.data);
    return contents;
}

pd_bytes pd_zip_read(pd_zip *zip, const char *folder, const char *name)
{
    const char *path = pd_format(zip->job, "%s%s", folder, name);
    zip_stat_t status;
    zip_file_t *member = zip_stat(zip->archive, path, 0, &status) == 0 ? zip_fopen(zip->archive, path, 0) : NULL;

    if (!member)
        pd_refuse(zip->job, "cannot read %s in the archive: %s", path, zip_strerror(zip->archive));
    pd_defer(zip->job, close_member, member);

    /* Asking for one byte more reaches the end, where libzip compares the checksum. */
    const pd_bytes contents = make_room(zip, status.size);
    if (zip_fread(member, contents.data, contents.size) != (zip_int64_t)contents.size ||
        zip_fread(member, &(char){0}, 1) != 0)
        pd_refuse(zip->job, "%s in the archive is damaged; copy or save the file again", path);
    return contents;
}
