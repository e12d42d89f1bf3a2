/* Changes to the sketch of a Keras file (see keras_file.h) that often leave it valid enough to reach a layer. */
#ifndef PD_FUZZ_SKETCH_EDITS_H
#define PD_FUZZ_SKETCH_EDITS_H

#include <json.h>

#include "tests/fuzz/model/dice.h"

void edit_sketch(dice *d, json_object *sketch);

/* Takes one of the donor's values, mostly to a place of the same name. */
void graft_sketch(dice *d, json_object *sketch, json_object *donor);

#endif
