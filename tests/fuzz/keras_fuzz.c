/* Keras archives and .h5 files, from import through compiling to running.
 *
 * An input is the sketch of a file (see keras_file.h). Its "seed" is that of exercise.h. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model/exercise.h"
#include "tests/fuzz/model/keras_file.h"
#include "tests/fuzz/model/sketch_edits.h"

enum { MOST_LEVELS = 100 };

static json_object *parse(const uint8_t *data, size_t size)
{
    json_tokener *tokener = json_tokener_new_ex(MOST_LEVELS);
    json_object *sketch = json_tokener_parse_ex(tokener, (const char *)data, (int)size);

    json_tokener_free(tokener);
    if (json_object_is_type(sketch, json_type_object))
        return sketch;
    json_object_put(sketch);
    return json_object_new_object();
}

/* Gives 0 if there is no room. */
static size_t finish(json_object *sketch, uint8_t *out, size_t max_size)
{
    size_t size;
    const char *text = json_object_to_json_string_length(sketch, JSON_C_TO_STRING_PLAIN, &size);

    size = size <= max_size ? size : 0;
    memcpy(out, text, size);
    json_object_put(sketch);
    return size;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    exercise_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_object *sketch = parse(data, size);
    const pd_bytes file = write_keras_file(sketch);

    exercise_file(file.data, file.size,
                  &(exercise_options){(unsigned)json_object_get_int(json_object_object_get(sketch, "seed"))});
    free(file.data);
    json_object_put(sketch);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    json_object *sketch = parse(data, size);

    edit_sketch(&(dice){seed}, sketch);
    return finish(sketch, data, max_size);
}

/* libFuzzer calls this for half of all inputs, which is too often for grafts. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t max_size, unsigned seed)
{
    dice d = {seed};
    json_object *sketch = parse(data, size), *donor = one_in(&d, 4) ? parse(other, other_size) : NULL;

    if (donor)
        graft_sketch(&d, sketch, donor);
    else
        edit_sketch(&d, sketch);
    json_object_put(donor);
    return finish(sketch, out, max_size);
}
