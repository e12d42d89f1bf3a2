/* Decides which input an argument is for, and fetches what it names. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/tensor_file/formats.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "common/file.h"
#include "common/text.h"

static bool fetch(const char *path, pd_bytes *block, pd_error *err)
{
    if (strcmp(path, "-") == 0)
        return pd_file_read_fd(STDIN_FILENO, PD_INPUT_LIMIT, block, err);
    if (pd_file_read(path, PD_INPUT_LIMIT, block, err))
        return true;
    if (strchr(path, ',') && !strchr(path, '/'))
        pd_error_append(err, "; a list of numbers needs brackets, as in '[1, 2]'");
    return false;
}

static bool read_input(const char *value, const pd_signature *signature, size_t input, pd_given_inputs *inputs,
                       pd_error *err)
{
    pd_bytes *block = &inputs->blocks[input];
    pd_tensor *tensor = &inputs->tensors[input];

    if (pd_input_is_literal(value)) {
        *block = (pd_bytes){(uint8_t *)strdup(value), strlen(value)};
        return block->data ? pd_input_parse("", signature, input, block, tensor, err) : pd_fail_memory(err);
    }
    if (!fetch(value, block, err))
        return false;
    if (pd_input_parse(value, signature, input, block, tensor, err))
        return true;
    pd_error_prefix(err, "%s", strcmp(value, "-") == 0 ? "standard input" : value);
    return false;
}

/* The input that a NAME=VALUE argument names, or the count of inputs. */
static size_t find_named(const char *argument, const pd_signature *signature)
{
    for (size_t i = 0; i < signature->input_count; i++) {
        const char *name = signature->inputs[i].name;
        if (pd_starts_with(argument, name) && argument[strlen(name)] == '=')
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

bool pd_assign_arguments(char *const arguments[], size_t count, const pd_signature *signature, const char *values[],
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

bool pd_given_inputs_read(pd_given_inputs *inputs, char *const arguments[], size_t count, const pd_signature *signature,
                          pd_error *err)
{
    const char *values[PD_MAX_PORTS];

    if (!pd_assign_arguments(arguments, count, signature, values, err))
        return false;
    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_port *port = &signature->inputs[i];

        if (!values[i]) {
            pd_error_set(err, PD_BAD_INPUT, "the model's input \"%s\" is missing", port->name);
            return list_inputs(signature, err);
        }
        if (!read_input(values[i], signature, i, inputs, err)) {
            pd_error_prefix(err, "input \"%s\"", port->name);
            return false;
        }
    }
    return true;
}

void pd_given_inputs_free(pd_given_inputs *inputs)
{
    for (size_t i = 0; i < PD_MAX_PORTS; i++)
        free(inputs->blocks[i].data);
}
