#include "import/keras/h5.h"

#include <hdf5.h>
#include <stdlib.h>

#include "common/convert.h"
#include "import/graph/ops.h"

#define DAMAGED "the HDF5 file is truncated or damaged; copy or save it again"

static void close_handle(void *id)
{
    H5Idec_ref(*(hid_t *)id);
}

/* Refuses a failed call's result; has the job close any other. Close them soon:
 * each takes kilobytes, and opening an attribute searches all that are open. */
static hid_t own(pd_job *job, hid_t id)
{
    if (id < 0)
        pd_refuse(job, DAMAGED);
    pd_defer(job, close_handle, PD_NEW(job, hid_t, id));
    return id;
}

static void check(pd_job *job, bool ok)
{
    if (!ok)
        pd_refuse(job, DAMAGED);
}

static herr_t refuse_link(const char *parent_file, const char *parent_group, const char *child_file,
                          const char *child_object, unsigned *flags, hid_t access, void *context)
{
    return -1;
}

/* HDF5 looks up even a hard link by its name, while listing too, and in a damaged file that may lead to another file.
 */
static hid_t stay_inside(pd_job *job)
{
    const hid_t access = own(job, H5Pcreate(H5P_LINK_ACCESS));

    check(job, H5Pset_elink_cb(access, refuse_link, NULL) >= 0);
    return access;
}

/* Only hard links are noted, and only noted paths are opened. A refusal must not unwind through HDF5. */
static herr_t note_path(hid_t root, const char *path, const H5L_info_t *link, void *stream)
{
    return link->type == H5L_TYPE_HARD && fwrite(path, strlen(path) + 1, 1, stream) != 1 ? -1 : 0;
}

static void list_paths(pd_hdf5 *file)
{
    char *paths = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&paths, &size);

    check(file->job, stream);
    const bool is_listed =
        H5Lvisit_by_name(file->id, ".", H5_INDEX_NAME, H5_ITER_NATIVE, note_path, stream, file->link_access) >= 0;
    const bool is_closed = fclose(stream) == 0;
    pd_defer(file->job, free, paths);
    check(file->job, is_listed && is_closed);

    pd_map_put(file->job, &file->known, ".", ".");
    for (const char *path = paths; path < paths + size; path += strlen(path) + 1) {
        PD_APPEND(file->job, file->paths.at, file->paths.count, path);
        pd_map_put(file->job, &file->known, path, path);
    }
}

/* With these, each of HDF5's copies of the image is the image itself. H5LTopen_file_image does the same, but leaks. */
static void *lend_image(size_t size, H5FD_file_image_op_t op, void *image)
{
    return image;
}

static void *skip_copy(void *to, const void *from, size_t size, H5FD_file_image_op_t op, void *image)
{
    return to == from ? to : NULL;
}

static herr_t keep_image(void *copy, H5FD_file_image_op_t op, void *image)
{
    return 0;
}

static void *share_context(void *image)
{
    return image;
}

static herr_t keep_context(void *image)
{
    return 0;
}

static hid_t open_image(pd_job *job, pd_bytes image)
{
    H5FD_file_image_callbacks_t lending = {lend_image,    skip_copy,    NULL,      keep_image,
                                           share_context, keep_context, image.data};
    const hid_t access = own(job, H5Pcreate(H5P_FILE_ACCESS));

    check(job, H5Pset_fapl_core(access, PD_KIB, false) >= 0 && H5Pset_file_image_callbacks(access, &lending) >= 0 &&
                   H5Pset_file_image(access, image.data, image.size) >= 0);
    /* HDF5 insists on a name that no file has. */
    return own(job, H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access));
}

pd_hdf5 *pd_hdf5_open(pd_job *job, pd_bytes image)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);

    pd_hdf5 *file = PD_NEW(job, pd_hdf5, .job = job, .id = open_image(job, image), .link_access = stay_inside(job));
    list_paths(file);
    return file;
}

static hid_t open_object(pd_hdf5 *file, const char *path)
{
    return own(file->job, H5Oopen(file->id, path, file->link_access));
}

static pd_texts read_texts(pd_job *job, hid_t attribute, hid_t type, size_t count)
{
    const bool is_variable = H5Tis_variable_str(type) > 0;
    const size_t width = is_variable ? sizeof(char *) : H5Tget_size(type);
    pd_texts texts = {count, pd_alloc(job, count, sizeof *texts.at)};
    char *stored = pd_alloc(job, count, width);

    check(job, H5Aread(attribute, type, stored) >= 0);
    for (size_t i = 0; i < count; i++) {
        char *text = is_variable ? ((char **)(void *)stored)[i] : stored + i * width;

        if (is_variable)
            pd_defer(job, free, text);
        texts.at[i] = pd_copy(job, text, !is_variable ? width : text ? strlen(text) : 0);
    }
    return texts;
}

static pd_texts read_attribute(pd_hdf5 *file, const char *path, const char *attribute)
{
    pd_job *job = file->job;
    const hid_t object = pd_map_get(&file->known, path) ? open_object(file, path) : H5I_INVALID_HID;
    const htri_t exists = object < 0 ? false : H5Aexists(object, attribute);

    check(job, exists >= 0);
    if (!exists)
        return (pd_texts){0};

    const hid_t id = own(job, H5Aopen(object, attribute, H5P_DEFAULT)), type = own(job, H5Aget_type(id));
    const hssize_t count = H5Sget_simple_extent_npoints(own(job, H5Aget_space(id)));
    if (count == 0) /* NumPy makes floats of an empty list */
        return (pd_texts){0};
    check(job, count > 0 && H5Tget_class(type) == H5T_STRING);
    return read_texts(job, id, type, (size_t)count);
}

pd_texts pd_hdf5_texts(pd_hdf5 *file, const char *path, const char *attribute)
{
    const pd_cleanup *mark = file->job->cleanups;
    const pd_texts texts = read_attribute(file, path, attribute);

    pd_release_since(file->job, mark);
    return texts;
}

static pd_shape read_shape(pd_job *job, hid_t dataset)
{
    const hid_t space = own(job, H5Dget_space(dataset));
    hsize_t dims[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(space, dims, NULL);
    pd_shape shape = {0};

    check(job, rank >= 0 && H5Sget_simple_extent_type(space) != H5S_NULL);
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == 0)
            pd_refuse(job, "it has weights with no elements, which is not supported");
        check(job, dims[axis] <= INT32_MAX);
        pd_push_dim(job, &shape, (int64_t)dims[axis]);
    }
    return shape;
}

static bool is_float16(hid_t type)
{
    enum { EXPONENT_BIAS = 15 };

    return H5Tget_class(type) == H5T_FLOAT && H5Tget_ebias(type) == EXPONENT_BIAS &&
           H5Tget_order(type) == H5Tget_order(H5T_NATIVE_UINT16);
}

/* HDF5 has no bfloat16, so Keras stores it as opaque pairs of bytes: the upper halves of floats. HDF5 would convert
 * float16 a bit at a time. */
static bool read_floats(pd_job *job, hid_t dataset, float *data, size_t count)
{
    const hid_t type = own(job, H5Dget_type(dataset));
    const bool is_bfloat16 = H5Tget_class(type) == H5T_OPAQUE && H5Aexists(dataset, "dtype") > 0;

    if (H5Tget_size(type) != sizeof(uint16_t) || !(is_bfloat16 || is_float16(type)))
        return H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;

    uint16_t *halves = pd_alloc(job, count, sizeof *halves);
    if (H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, halves) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (is_bfloat16)
            memcpy(&data[i], &(uint32_t){(uint32_t)halves[i] << 16}, sizeof *data);
        else
            data[i] = pd_half_to_float(halves[i]);
    return true;
}

pd_value *pd_hdf5_array(pd_hdf5 *file, const char *path, pd_builder *builder)
{
    pd_job *job = file->job;
    const pd_cleanup *mark = job->cleanups;

    if (!pd_map_get(&file->known, path))
        pd_refuse(job, "its weights \"%s\" are not in the file", path);
    const hid_t dataset = open_object(file, path), layout = own(job, H5Dget_create_plist(dataset));
    if (H5Pget_layout(layout) == H5D_VIRTUAL || H5Pget_external_count(layout) != 0)
        pd_refuse(job, "its weights \"%s\" are kept in another file, which is not allowed", path);

    const pd_shape shape = read_shape(job, dataset);
    const size_t count = (size_t)pd_product(job, shape, 0, shape.rank);
    float *data = pd_alloc(job, count, sizeof *data);
    if (H5Dget_storage_size(dataset) == 0) /* HDF5 would give zeros */
        pd_refuse(job, "its weights \"%s\" were never written; save the model again", path);
    if (!read_floats(job, dataset, data, count))
        pd_refuse(job, "its weights \"%s\" cannot be read as numbers; %s", path,
                  H5Pall_filters_avail(layout) == 0 ? "they are compressed in a way other than gzip or szip"
                                                    : "the file is damaged");
    pd_release_since(job, mark);
    return pd_constant(builder, PD_FLOAT32, shape, data);
}
