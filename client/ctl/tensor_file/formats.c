/* Decides which parser reads a file. Its content counts for more than its name, which is often wrong. */
#include "client/ctl/tensor_file/formats.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

#define SPACES " \t\r\n"

static bool opens_list_or_object(const char *text)
{
    text += strspn(text, SPACES);
    return *text == '[' || *text == '{';
}

static bool is_one_number(const char *text)
{
    const char *end = pd_number_parse(text + strspn(text, SPACES), &(pd_number){0});

    return end && !end[strspn(end, SPACES)];
}

/* A CSV file may open with a title or a unit in brackets, but does not end with a bracket. */
static bool is_json(const char *path, const char *text)
{
    const char *end = text + strlen(text);

    if (!opens_list_or_object(text))
        return is_one_number(text) ? !pd_path_has_extension(path, ".csv")
                                   : pd_path_has_extension(path, ".json") && strchr(text, '[');
    while (strchr(SPACES, end[-1]))
        end--;
    return !pd_path_has_extension(path, ".csv") || end[-1] == ']' || end[-1] == '}';
}

static bool parse_text(const char *path, const pd_signature *signature, size_t input, pd_bytes *block,
                       pd_tensor *tensor, pd_error *err)
{
    const pd_port *port = &signature->inputs[input];
    const char *text = (const char *)block->data;
    pd_elements elements = {port->dtype};
    pd_shape written;
    const bool ok = is_json(path, text) ? pd_json_parse(text, &elements, &written, err)
                                        : pd_csv_parse(text, signature, input, &elements, &written, err);

    if (elements.bytes.data) {
        free(block->data);
        *block = elements.bytes;
    }
    if (ok)
        *tensor = (pd_tensor){port->dtype, pd_fit_shape(&written, port), block->data};
    return ok;
}

bool pd_input_is_literal(const char *argument)
{
    return (opens_list_or_object(argument) || is_one_number(argument)) && access(argument, F_OK) != 0;
}

bool pd_input_parse(const char *path, const pd_signature *signature, size_t input, pd_bytes *block, pd_tensor *tensor,
                    pd_error *err)
{
    const pd_port *port = &signature->inputs[input];

    if (strncmp((const char *)block->data, "PK\3\4", 4) == 0)
        return pd_npz_extract(block, port->name, signature->input_count == 1, err) && pd_npy_parse(block, tensor, err);
    if (pd_npy_has_magic(*block))
        return pd_npy_parse(block, tensor, err);
    if (!pd_text_decode(block, err)) {
        pd_error_append(err, ", or with numpy.save()");
        return false;
    }
    return parse_text(path, signature, input, block, tensor, err);
}
