#include "import/unzip.h"

#include <zip.h>

static void discard(void *zip)
{
    zip_discard(zip);
}

pd_zip *pd_zip_open(pd_job *job, pd_bytes file)
{
    zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;

    if (!zip) {
        zip_source_free(source);
        pd_refuse(job, "the zip archive is truncated or damaged; copy or save it again");
    }
    pd_defer(job, discard, zip);
    return zip;
}

bool pd_zip_has(pd_zip *zip, const char *name)
{
    return zip_name_locate(zip, name, ZIP_FL_NODIR) >= 0;
}

static void close_member(void *member)
{
    zip_fclose(member);
}

pd_bytes pd_zip_read(pd_job *job, pd_zip *zip, const char *name)
{
    const int where = zip_name_locate(zip, name, 0) >= 0 ? 0 : ZIP_FL_NODIR;
    zip_stat_t status;
    zip_file_t *member = zip_stat(zip, name, where, &status) == 0 ? zip_fopen(zip, name, where) : NULL;

    if (!member)
        pd_refuse(job, "cannot read %s in the archive: %s", name, zip_strerror(zip));
    pd_defer(job, close_member, member);

    /* Asking for one byte more reaches the end, where libzip compares the checksum. */
    const pd_bytes contents = {pd_alloc(job, PD_MIN(status.size, SIZE_MAX - 1) + 1, 1), status.size};
    if (zip_fread(member, contents.data, contents.size) != (zip_int64_t)contents.size ||
        zip_fread(member, &(char){0}, 1) != 0)
        pd_refuse(job, "%s in the archive is damaged; copy or save the file again", name);
    return contents;
}
