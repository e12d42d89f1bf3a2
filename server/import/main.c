/* predictd-import: a model file in, flat ONNX out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"

int main(int argc, char **argv)
{
    const char *path = argv[argc - 1];
    pd_bytes file;
    pd_error err;

    if (!pd_file_read(strcmp(path, "-") ? path : "/dev/stdin", 2 * PD_GIB, &file, &err) ||
        !pd_file_write_fd(STDOUT_FILENO, file.data, file.size, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    free(file.data);
    return 0;
}
