/* Decides what an argument names, which input it is for, and which parser reads it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/tensor_file/formats.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "common/file.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define ZIP_MAGIC "PK\3\4"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}

static bool starts_like_json(const char *text)
{
    text += strspn(text, " \t\r\n");
    return *text == '[' || *text == '{';
}

static bool is_literal(const char *input)
{
    char *end;

    if (access(input, F_OK) == 0)
        return false;
    (void)strtod(input, &end);
    return starts_like_json(input) || (end > input && !*end) || strcmp(input, "true") == 0 ||
           strcmp(input, "false") == 0;
}

static bool parse_text(pd_text_parser *parse, const char *text, const pd_port *port, pd_arena *arena, pd_tensor *tensor,
                       pd_error *err)
{
    pd_elements elements;
    pd_shape written;

    *tensor = (pd_tensor){0};
    if (!pd_elements_open(&elements, port->dtype, err))
        return false;
    if (parse(text, &elements, &written, err))
        *tensor = (pd_tensor){port->dtype, pd_fit_shape(&written, port), pd_elements_copy(&elements, arena, err)};
    pd_elements_close(&elements);
    return tensor->data != NULL;
}

static bool parse_file(const char *path, pd_bytes file, const pd_port *port, pd_arena *arena, pd_tensor *tensor,
                       pd_error *err)
{
    const char *text = (const char *)file.data;

    if (starts_with(text, ZIP_MAGIC))
        return pd_fail(err, PD_BAD_INPUT, "it is an archive, such as .npz or .xlsx; save each input as .npy or .csv");
    if (pd_npy_has_magic(file) || has_extension(path, ".npy"))
        return pd_npy_parse(file, arena, tensor, err);
    if (strlen(text) != file.size)
        return pd_fail(err, PD_BAD_INPUT, "it is neither .npy nor UTF-8 text; if it is UTF-16, save it as UTF-8");
    if (starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    const bool is_json = has_extension(path, ".json") || (!has_extension(path, ".csv") && starts_like_json(text));
    return parse_text(is_json ? pd_json_parse : pd_csv_parse, text, port, arena, tensor, err);
}

bool pd_input_read(const char *input, const pd_port *port, pd_arena *arena, pd_tensor *tensor, pd_error *err)
{
    const bool is_stdin = strcmp(input, "-") == 0;
    pd_bytes file;

    if (is_literal(input))
        return parse_text(pd_json_parse, input, port, arena, tensor, err);
    if (is_stdin ? !pd_file_read_fd(STDIN_FILENO, PD_INPUT_LIMIT, &file, err)
                 : !pd_file_read(input, PD_INPUT_LIMIT, &file, err)) {
        if (strchr(input, ',') && !strchr(input, '/'))
            pd_error_append(err, "; a list of numbers needs brackets, as in '[1, 2]'");
        return false;
    }

    const bool ok = parse_file(input, file, port, arena, tensor, err);
    if (!ok)
        pd_error_prefix(err, "%s", is_stdin ? "standard input" : input);
    free(file.data);
    return ok;
}

/* The input that a NAME=VALUE argument names, or the count of inputs. */
static size_t find_named(const char *argument, const pd_signature *signature)
{
    for (size_t i = 0; i < signature->input_count; i++) {
        const char *name = signature->inputs[i].name;
        if (starts_with(argument, name) && argument[strlen(name)] == '=')
            return i;
    }
    return signature->input_count;
}

static bool list_inputs(const pd_signature *signature, pd_error *err)
{
    for (size_t i = 0; i < signature->input_count; i++)
        pd_error_append(err, "%s\"%s\"", i == 0 ? "; it takes " : ", ", signature->inputs[i].name);
    return false;
}

static bool assign_named(char *const arguments[], size_t count, const pd_signature *signature, const char *values[],
                         pd_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const size_t input = find_named(arguments[i], signature), length = strcspn(arguments[i], "=");

        if (input == signature->input_count) {
            if (!arguments[i][length] || access(arguments[i], F_OK) == 0)
                continue;
            pd_error_set(err, PD_BAD_INPUT, "the model has no input \"%.*s\"", (int)length, arguments[i]);
            return list_inputs(signature, err);
        }
        if (values[input])
            return pd_fail(err, PD_BAD_INPUT, "input \"%s\" is given twice", signature->inputs[input].name);
        values[input] = arguments[i] + strlen(signature->inputs[input].name) + 1;
    }
    return true;
}

bool pd_inputs_assign(char *const arguments[], size_t count, const pd_signature *signature, const char *values[],
                      pd_error *err)
{
    size_t next = 0;

    memset(values, 0, signature->input_count * sizeof *values);
    if (!assign_named(arguments, count, signature, values, err))
        return false;
    if (count > signature->input_count) {
        pd_error_set(err, PD_BAD_INPUT, "%zu inputs are too many for the model", count);
        return list_inputs(signature, err);
    }
    for (size_t i = 0; i < count; i++) {
        if (find_named(arguments[i], signature) < signature->input_count)
            continue;
        while (values[next])
            next++;
        values[next] = arguments[i];
    }
    return true;
}

bool pd_inputs_read(char *const arguments[], size_t count, const pd_signature *signature, pd_arena *arena,
                    pd_tensor tensors[], pd_error *err)
{
    const char *values[PD_MAX_PORTS];

    if (!pd_inputs_assign(arguments, count, signature, values, err))
        return false;
    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];

        if (!values[i]) {
            pd_error_set(err, PD_BAD_INPUT, "the model's input \"%s\" is missing", port->name);
            return list_inputs(signature, err);
        }
        if (!pd_input_read(values[i], port, arena, &tensors[i], err)) {
            pd_error_prefix(err, "input \"%s\"", port->name);
            return false;
        }
    }
    return true;
}
