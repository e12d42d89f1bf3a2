/* Writes the Keras file that a sketch describes. Bytes that are changed at random would
 * seldom get past the checksums of zip, and would mostly test libhdf5. A sketch is JSON:
 *
 *     "config", "version"  what Keras records
 *     "legacy"             true for an .h5 file, else it is an archive
 *     "arrays"             the shape of each array, by its path
 *     "texts"              lists of strings, by "GROUP@ATTRIBUTE"
 *     "type"               chooses the arrays' element type
 *     "damage"             places in an archive, whose bytes are changed */
#ifndef PD_FUZZ_KERAS_FILE_H
#define PD_FUZZ_KERAS_FILE_H

#include <json.h>

#include "common/util.h"

/* The caller frees the result. What cannot be written is left out. */
pd_bytes write_keras_file(json_object *sketch);

#endif
