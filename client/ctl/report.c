#include "client/ctl/report.h"

#include <err.h>
#include <limits.h>
#include <math.h>
#include <printbuf.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/tensor_text.h"
#include "common/tensor.h"
#include "common/text.h"

static void need(bool has_memory)
{
    if (!has_memory)
        errx(EXIT_FAILURE, "out of memory");
}

static json_object *put(json_object *object, const char *key, json_object *value)
{
    need(value && json_object_object_add(object, key, value) == 0);
    return value;
}

static json_object *append(json_object *list, json_object *value)
{
    need(value && json_object_array_add(list, value) == 0);
    return value;
}

json_object *pd_report_new(void)
{
    json_object *report = json_object_new_object();

    need(report);
    return report;
}

json_object *pd_put_list(json_object *object, const char *key)
{
    return put(object, key, json_object_new_array());
}

json_object *pd_put_object(json_object *object, const char *key)
{
    return put(object, key, json_object_new_object());
}

json_object *pd_append_object(json_object *list)
{
    return append(list, json_object_new_object());
}

void pd_put_text(json_object *object, const char *key, const char *text)
{
    if (!text) {
        pd_put_null(object, key);
        return;
    }

    char *copy = strdup(text);
    need(copy);
    if (!pd_text_is_valid(text, strlen(text))) /* JSON can escape control characters, but not invalid UTF-8 */
        pd_text_make_printable(copy);
    put(object, key, json_object_new_string(copy));
    free(copy);
}

void pd_put_count(json_object *object, const char *key, uint64_t count)
{
    put(object, key, json_object_new_uint64(count));
}

void pd_put_flag(json_object *object, const char *key, bool flag)
{
    put(object, key, json_object_new_boolean(flag));
}

void pd_put_null(json_object *object, const char *key)
{
    need(json_object_object_add(object, key, NULL) == 0);
}

void pd_put_shared(json_object *object, const char *key, json_object *value)
{
    put(object, key, json_object_get(value));
}

void pd_put_real(json_object *object, const char *key, double real)
{
    if (isfinite(real))
        json_object_set_serializer(put(object, key, json_object_new_double(real)), json_object_double_to_json_string,
                                   "%.3f", NULL);
    else
        pd_put_null(object, key);
}

void pd_put_shape(json_object *object, const char *key, const pd_shape *shape)
{
    json_object *list = pd_put_list(object, key);

    for (size_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == PD_FREE)
            need(json_object_array_add(list, NULL) == 0);
        else
            append(list, json_object_new_int64(shape->dims[axis]));
}

/* json-c's own serializer of ready-made text ignores a failure, and would leave the text out. */
static int append_text(json_object *holder, struct printbuf *json, int level, int flags)
{
    const char *text = json_object_get_userdata(holder);
    const size_t size = strlen(text);

    if (size + (size_t)printbuf_length(json) > INT_MAX - PD_MIB)
        errx(EXIT_FAILURE, "the JSON would exceed the 2 GiB that it can hold; use --output");
    return printbuf_memappend(json, text, (int)size);
}

/* As ready-made text, since an object for each element would take 20 times the memory. */
void pd_put_elements(json_object *object, const char *key, const pd_tensor *tensor)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    need(stream);
    pd_tensor_print(stream, tensor, false);
    need(!ferror(stream) && fclose(stream) == 0);
    json_object_set_serializer(pd_put_list(object, key), append_text, text, json_object_free_userdata);
}

void pd_append_port(json_object *list, const pd_port *port)
{
    json_object *object = pd_append_object(list);

    pd_put_text(object, "name", port->name);
    pd_put_text(object, "dtype", pd_dtype_name(port->dtype));
    if (port->any_rank)
        pd_put_null(object, "shape");
    else
        pd_put_shape(object, "shape", &port->shape);
}

void pd_put_signature(json_object *object, const pd_signature *signature)
{
    json_object *inputs = pd_put_list(object, "inputs"), *outputs = pd_put_list(object, "outputs");

    for (size_t i = 0; i < signature->input_count; i++)
        pd_append_port(inputs, &signature->inputs[i]);
    for (size_t i = 0; i < signature->output_count; i++)
        pd_append_port(outputs, &signature->outputs[i]);
}

const char *pd_report_json(json_object *report)
{
    const char *text = json_object_to_json_string_ext(report, JSON_C_TO_STRING_NOSLASHESCAPE);

    need(text);
    return text;
}

void pd_report_finish(json_object *report, bool as_json, void (*for_people)(json_object *report))
{
    if (as_json)
        puts(pd_report_json(report));
    else
        for_people(report);
    json_object_put(report);
}
