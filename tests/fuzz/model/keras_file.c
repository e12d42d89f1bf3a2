#include "tests/fuzz/model/keras_file.h"

#include <hdf5.h>
#include <string.h>
#include <zip.h>

#include "import/keras/keras.h"
#include "tests/fuzz/require.h"

enum { MOST_WRITTEN = 4096, MOST_AXES = 10, LONGEST_TEXT = 128 };

static const char *text_of(json_object *value)
{
    return value ? json_object_get_string(value) : "";
}

static const char *text_at(json_object *sketch, const char *key)
{
    return text_of(json_object_object_get(sketch, key));
}

static size_t length_of(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* A large array is left unwritten, and then takes no room. */
static void add_array(hid_t file, const char *path, json_object *shape, hid_t type)
{
    static float numbers[MOST_WRITTEN];
    const int rank = (int)PD_MIN(length_of(shape), MOST_AXES);
    hsize_t dims[MOST_AXES];
    double count = 1;

    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = (uint32_t)json_object_get_int64(json_object_array_get_idx(shape, (size_t)axis));
        count *= (double)dims[axis];
    }
    for (size_t i = 0; (double)i < count && count <= MOST_WRITTEN; i++)
        numbers[i] = (float)(i * 7 % 11) / 8 - 0.25F;

    const hid_t space = H5Screate_simple(rank, dims, NULL), links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, true);

    const hid_t array = H5Dcreate2(file, path, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    if (count <= MOST_WRITTEN)
        H5Dwrite(array, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers);
    H5Dclose(array);
    H5Pclose(links);
    H5Sclose(space);
}

static void set_attribute(hid_t file, const char *group, const char *name, const void *texts, hsize_t count,
                          size_t width)
{
    const hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate_simple(1, &count, NULL);

    H5Tset_size(type, width);
    if (H5Aexists_by_name(file, group, name, H5P_DEFAULT) > 0)
        H5Adelete_by_name(file, group, name, H5P_DEFAULT);

    const hid_t attribute = H5Acreate_by_name(file, group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, texts);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Tclose(type);
}

static void add_texts(hid_t file, const char *place, json_object *list)
{
    char *group = strdup(place), *name = strchr(group, '@');
    char(*texts)[LONGEST_TEXT] = calloc(length_of(list) + 1, sizeof *texts);

    for (size_t i = 0; i < length_of(list); i++)
        snprintf(texts[i], sizeof *texts, "%s", text_of(json_object_array_get_idx(list, i)));
    if (name) {
        *name++ = '\0';
        set_attribute(file, group, name, texts, length_of(list), sizeof *texts);
    }
    free(texts);
    free(group);
}

static hid_t create_weights(json_object *sketch)
{
    const hid_t types[] = {H5T_NATIVE_FLOAT, H5T_IEEE_F64BE, H5T_STD_I8LE, H5T_C_S1};
    const size_t type = (size_t)json_object_get_int(json_object_object_get(sketch, "type")) % PD_COUNT(types);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    json_object *arrays = json_object_object_get(sketch, "arrays"), *texts = json_object_object_get(sketch, "texts");
    json_object_iter member;

    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5Pset_fapl_core(access, 16 * PD_KIB, false);

    const hid_t file = H5Fcreate("/dev/null/sketch", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    require(file >= 0);
    H5Pclose(access);
    if (json_object_is_type(arrays, json_type_object))
        json_object_object_foreachC(arrays, member) add_array(file, member.key, member.val, types[type]);
    if (json_object_is_type(texts, json_type_object))
        json_object_object_foreachC(texts, member) add_texts(file, member.key, member.val);
    return file;
}

/* Making the file takes longer than all the rest, and most mutations leave it as it is. */
static hid_t weights_of(json_object *sketch)
{
    static char *last;
    static hid_t file;
    char *key;

    require(asprintf(&key, "%s %s %s", text_at(sketch, "type"), text_at(sketch, "arrays"), text_at(sketch, "texts")) >
            0);
    if (!last || strcmp(key, last) != 0) {
        if (last)
            H5Fclose(file);
        file = create_weights(sketch);
    }
    free(last);
    last = key;
    return file;
}

static pd_bytes image_of(hid_t file)
{
    H5Fflush(file, H5F_SCOPE_LOCAL);

    const size_t size = (size_t)H5Fget_file_image(file, NULL, 0);
    const pd_bytes image = {malloc(size), size};
    require(image.data && H5Fget_file_image(file, image.data, size) > 0);
    return image;
}

static void add_member(zip_t *zip, const char *name, const void *data, size_t size)
{
    const zip_int64_t index = zip_file_add(zip, name, zip_source_buffer(zip, data, size, false), 0);

    require(index >= 0 && zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0);
}

static pd_bytes zip_up(const char *config, const char *version, pd_bytes weights)
{
    zip_source_t *target = zip_source_buffer_create(NULL, 0, false, NULL);
    zip_t *zip = zip_open_from_source(target, ZIP_TRUNCATE, NULL);
    char metadata[LONGEST_TEXT];
    zip_stat_t status;

    snprintf(metadata, sizeof metadata, "{\"keras_version\": \"%s\"}", version);
    zip_source_keep(target);
    add_member(zip, PD_KERAS_METADATA, metadata, strlen(metadata));
    add_member(zip, PD_KERAS_CONFIG, config, strlen(config));
    add_member(zip, PD_KERAS_WEIGHTS, weights.data, weights.size);
    require(zip_close(zip) == 0 && zip_source_stat(target, &status) == 0 && zip_source_open(target) == 0);

    const pd_bytes archive = {malloc(status.size), status.size};
    zip_source_read(target, archive.data, archive.size);
    zip_source_close(target);
    zip_source_free(target);
    return archive;
}

/* The places count back from the end, where the archive's directory is. */
static void damage(pd_bytes archive, json_object *places)
{
    for (size_t i = 0; i < length_of(places); i++) {
        const uint64_t place = (uint64_t)json_object_get_int64(json_object_array_get_idx(places, i));

        archive.data[archive.size - 1 - place % archive.size] ^= (uint8_t)(1 + i * 127);
    }
}

pd_bytes write_keras_file(json_object *sketch)
{
    const char *config =
        json_object_to_json_string_ext(json_object_object_get(sketch, "config"), JSON_C_TO_STRING_PLAIN);
    const char *version = text_at(sketch, "version");
    const hid_t file = weights_of(sketch);

    if (json_object_get_boolean(json_object_object_get(sketch, "legacy"))) {
        set_attribute(file, ".", "model_config", config, 1, strlen(config) + 1);
        set_attribute(file, ".", "keras_version", &version, 1, H5T_VARIABLE);
        return image_of(file);
    }

    const pd_bytes weights = image_of(file), archive = zip_up(config, version, weights);
    free(weights.data);
    damage(archive, json_object_object_get(sketch, "damage"));
    return archive;
}
