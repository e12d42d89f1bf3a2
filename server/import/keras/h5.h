/* Reads arrays and text from an HDF5 file in memory, and from nowhere else: the
 * format has several ways to name other files, and none of them is followed. */
#ifndef PD_IMPORT_H5_H
#define PD_IMPORT_H5_H

#include "import/graph/builder.h"

typedef struct {
    size_t count;
    const char **at;
} pd_texts;

typedef struct {
    pd_job *job;
    int64_t id, link_access; /* HDF5's hid_t */
    pd_texts paths;          /* of its groups and arrays, without a leading slash */
    pd_map known;            /* the same, to look up */
} pd_hdf5;

/* The job closes it. */
pd_hdf5 *pd_hdf5_open(pd_job *job, pd_bytes image);

/* The strings in an attribute; none if it or the object is absent. "." is the root. */
pd_texts pd_hdf5_texts(pd_hdf5 *file, const char *path, const char *attribute);

/* An array of numbers, as a float32 constant. */
pd_value *pd_hdf5_array(pd_hdf5 *file, const char *path, pd_builder *builder);

#endif
