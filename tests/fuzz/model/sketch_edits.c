#include "tests/fuzz/model/sketch_edits.h"

#include <ctype.h>
#include <json_visit.h>
#include <string.h>

#include "import/keras/keras.h"
#include "tests/fuzz/fuzz.h"

#define ANY_TYPE (~0U)
#define TYPE(name) (1U << json_type_##name)

enum { LONGEST_WORD = 64 };

/* Where a value is. In a list it has no key. */
typedef struct {
    json_object *parent, *value;
    const char *key;
    size_t index;
} place;

typedef struct {
    dice *dice;
    unsigned types;
    const char *key; /* NULL for any */
    size_t matches;
    place chosen;
} search;

static int consider(json_object *value, int flags, json_object *parent, const char *key, size_t *index, void *context)
{
    search *s = context;
    const bool matches = parent && !(flags & JSON_C_VISIT_SECOND) && (s->types & 1U << json_object_get_type(value)) &&
                         (!s->key || (key && strcmp(key, s->key) == 0));

    if (matches && one_in(s->dice, ++s->matches))
        s->chosen = (place){parent, value, key, index ? *index : 0};
    return JSON_C_VISIT_RETURN_CONTINUE;
}

/* The result has no parent if nothing matches. */
static place choose(dice *d, json_object *root, unsigned types, const char *key)
{
    search s = {d, types, key};

    json_c_visit(root, 0, consider, &s);
    return s.chosen;
}

static void replace(place at, json_object *value)
{
    if (!at.parent)
        json_object_put(value);
    else if (at.key)
        json_object_object_add(at.parent, at.key, value);
    else
        json_object_array_put_idx(at.parent, at.index, value);
}

static json_object *copy_of(json_object *value)
{
    json_object *copy = NULL;

    json_object_deep_copy(value, &copy, NULL);
    return copy;
}

static json_object *any_value(dice *d)
{
    static const char *const values[] = {
        "null",
        "null",
        "true",
        "false",
        "0",
        "1",
        "-1",
        "2",
        "0.5",
        "1e39",
        "NaN",
        "\"\"",
        "[]",
        "{}",
        "[[]]",
        "[null]",
        "[0]",
        "[1]",
        "[-1]",
        "[1,2]",
        "[2,1]",
        "[0,0]",
        "[1,1,1]",
        "[-1,-1]",
        "[[0,1],[1,0]]",
        "[1,1,1,1,1,1,1,1]",
        "{\"class_name\":\"__ellipsis__\"}",
        "{\"class_name\":\"__slice__\",\"config\":{\"start\":1,\"step\":-1}}",
        "{\"class_name\":\"__numpy__\",\"config\":{\"value\":[[1,2]],\"dtype\":\"int32\"}}",
    };

    return json_tokener_parse(PICK(d, values));
}

/* The name of a layer, or of a function as either version of Keras spells it. */
static json_object *catalog_word(dice *d)
{
    static char *catalog;
    static size_t size;
    char word[LONGEST_WORD] = "";
    const bool is_class = one_in(d, 2);

    if (!catalog) {
        FILE *out = open_memstream(&catalog, &size);
        pd_keras_list(out);
        fclose(out);
    }

    const char *from = strstr(catalog + roll(d, size), " `");
    from = from ? from + 2 : "`";
    for (size_t length = 0; *from != '`'; from++)
        if (!is_class || *from != '_')
            word[length++] = is_class && strchr("`_", from[-1]) ? (char)toupper(*from) : *from;
    return json_object_new_string(word);
}

static void change_text(dice *d, json_object *sketch)
{
    static const char *const words[] = {
        "same",    "valid",   "causal",  "channels_first", "channels_last", "int32",   "int64",    "uint8",
        "bool",    "float16", "float32", "concat",         "sum",           "nearest", "bilinear", "bicubic",
        "reflect", "one_hot", "count",   "relu",           "softmax",       "glu",
    };
    const place at = choose(d, sketch, TYPE(string), NULL);
    char word[LONGEST_WORD];
    const size_t length =
        (size_t)snprintf(word, sizeof word, "%.40s", at.value ? json_object_get_string(at.value) : "");

    if (one_in(d, 2))
        replace(at, json_object_new_string(PICK(d, words)));
    else
        replace(at, json_object_new_string_len(word, (int)LLVMFuzzerMutate((uint8_t *)word, length, sizeof word)));
}

static void change_class(dice *d, json_object *sketch)
{
    static const char *const keys[] = {"class_name", "class_name", "function", "activation", "op"};

    replace(choose(d, sketch, TYPE(string), PICK(d, keys)), catalog_word(d));
}

static void change_number(dice *d, json_object *sketch)
{
    const place at = choose(d, sketch, TYPE(int) | TYPE(double) | TYPE(boolean) | TYPE(null), NULL);

    if (json_object_is_type(at.value, json_type_boolean))
        replace(at, json_object_new_boolean(!json_object_get_boolean(at.value)));
    else if (json_object_is_type(at.value, json_type_double))
        replace(at, json_object_new_double(roll_float(d)));
    else
        replace(at, json_object_new_int64(roll_integer(d, json_object_get_int64(at.value))));
}

static void change_list(dice *d, json_object *sketch)
{
    static const char *const keys[] = {NULL, NULL, NULL, "batch_shape", "batch_input_shape", "args"};
    json_object *list = choose(d, sketch, TYPE(array), PICK(d, keys)).value;
    const size_t length = list ? json_object_array_length(list) : 0, index = roll(d, length);

    if (length > 0 && one_in(d, 3))
        json_object_array_del_idx(list, index, 1);
    else if (length > 0 && one_in(d, 2))
        json_object_array_add(list, copy_of(json_object_array_get_idx(list, index)));
    else if (list)
        json_object_array_put_idx(list, roll(d, length + 1),
                                  one_in(d, 2) ? json_object_new_int64(roll_size(d)) : any_value(d));
}

static void change_anything(dice *d, json_object *sketch)
{
    const place at = choose(d, sketch, one_in(d, 2) ? ANY_TYPE : TYPE(int) | TYPE(null) | TYPE(array), NULL);

    replace(at, any_value(d));
}

static int replace_match(json_object *value, int flags, json_object *parent, const char *key, size_t *index, void *pair)
{
    if (json_object_is_type(value, json_type_int) && json_object_get_int64(value) == ((int64_t *)pair)[0])
        json_object_set_int64(value, ((int64_t *)pair)[1]);
    return JSON_C_VISIT_RETURN_CONTINUE;
}

/* Everywhere at once, so that what matched still does. */
static void replace_size(dice *d, json_object *sketch)
{
    const int64_t old = 2 + (int64_t)roll(d, 7);

    json_c_visit(sketch, 0, replace_match, (int64_t[]){old, one_in(d, 4) ? roll_integer(d, old) : roll_size(d)});
}

static void change_origin(dice *d, json_object *sketch)
{
    static const char *const versions[] = {"2.0.0", "2.2.4", "2.2.4-tf", "2.15.0", "3.0.0", "3.5.0", "3.9.0", "3.16.0"};

    if (one_in(d, 2))
        json_object_object_add(sketch, "version", json_object_new_string(PICK(d, versions)));
    else
        json_object_object_add(sketch, "seed", json_object_new_int((int)roll(d, 1 << 14)));
}

void graft_sketch(dice *d, json_object *sketch, json_object *donor)
{
    const place given = choose(d, donor, ANY_TYPE, NULL);
    json_object *value = copy_of(given.value);
    place at = choose(d, sketch, ANY_TYPE, one_in(d, 4) ? NULL : given.key);

    if (!at.parent && given.key)
        at = (place){choose(d, sketch, TYPE(object), one_in(d, 2) ? "config" : "kwargs").value, .key = given.key};
    replace(at, value);
}

static void copy_within(dice *d, json_object *sketch)
{
    graft_sketch(d, sketch, sketch);
}

void edit_sketch(dice *d, json_object *sketch)
{
    static void (*const edits[])(dice *, json_object *) = {
        change_number, change_number, change_number, change_number, change_list,     change_list,
        change_list,   change_text,   change_class,  change_class,  change_anything, change_anything,
        replace_size,  replace_size,  change_origin, copy_within,
    };

    PICK(d, edits)(d, sketch);
}
