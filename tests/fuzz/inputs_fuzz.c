/* The files that predictctl and predictload read. The first byte chooses the reader and the element type. */
#include <math.h>

#include "client/ctl/tensor_file/formats.h"
#include "client/ctl/tensor_text.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "loadtest/report.h"
#include "loadtest/saved.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/saved_as.h"

enum { SAVED_RESULT = 0xFF };

/* ---- Tensors ---- */

typedef struct {
    bool ok;
    pd_tensor tensor;
    pd_bytes block;
} reading;

static reading read_tensor(const char *path, const pd_port *port, const void *data, size_t size)
{
    reading read = {.block = {calloc(size + 1, 1), size}};
    pd_error err = {0};

    require(read.block.data);
    memcpy(read.block.data, data, size);
    read.ok = pd_input_parse(path, &(pd_signature){1, .inputs = port}, 0, &read.block, &read.tensor, &err);
    require(read.ok || (err.code == PD_BAD_INPUT && *err.message));
    return read;
}

/* Text cannot tell one NaN, or one true, from another. */
static bool is_same_element(const uint8_t *a, const uint8_t *b, pd_dtype dtype)
{
    double x = 0, y = 0;
    pd_error err;

    if (dtype == PD_BOOL)
        return !*a == !*b;
    return memcmp(a, b, pd_dtype_size(dtype)) == 0 ||
           (pd_convert(&x, PD_FLOAT64, a, dtype, 1, &err) && pd_convert(&y, PD_FLOAT64, b, dtype, 1, &err) &&
            isnan(x) && isnan(y));
}

/* Frees the file. */
static void check_reads_alike(const reading *first, const char *path, const pd_port *port, pd_bytes file)
{
    const reading again = read_tensor(path, port, file.data, file.size);
    const pd_tensor *a = &first->tensor, *b = &again.tensor;

    require(again.ok == first->ok);
    require(!again.ok || (a->dtype == b->dtype && pd_shape_equal(&a->shape, &b->shape)));
    for (size_t at = 0; again.ok && at < pd_tensor_bytes(a); at += pd_dtype_size(a->dtype))
        require(is_same_element((const uint8_t *)a->data + at, (const uint8_t *)b->data + at, a->dtype));
    free(again.block.data);
    free(file.data);
}

static void check_round_trips(const reading *read)
{
    const pd_port port = {"x", read->tensor.dtype, .any_rank = true};
    pd_bytes file;
    pd_error err;

    require(pd_npy_pack(&read->tensor, &file, &err));
    check_reads_alike(read, "", &port, file);
    if (pd_shape_count(&read->tensor.shape) == 0) /* lists cannot spell the axes after an empty one */
        return;

    FILE *stream = open_memstream((char **)&file.data, &file.size);
    pd_tensor_print(stream, &read->tensor, true);
    fclose(stream);
    check_reads_alike(read, "", &port, file);
}

static void check_number_like_strtod(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *expected_end;
    pd_number number;
    const char *end = pd_number_parse(text, &number);
    const double expected = strtod(text, &expected_end);

    if (end && end == expected_end && number.dtype == PD_FLOAT64)
        require(number.real == expected || (isnan(number.real) && isnan(expected)));
    free(text);
}

static void fuzz_tensor(uint8_t choice, const uint8_t *data, size_t size)
{
    static const pd_shape shapes[] = {{0}, {1, {PD_FREE}}, {3, {PD_FREE, 2, 3}}, {3, {2, 1, PD_FREE}}};
    const pd_dtype dtype = pd_dtype_size(choice & 15) ? choice & 15 : PD_FLOAT32;
    const pd_port port = {"x", dtype, .any_rank = choice & 128, .shape = shapes[choice >> 4 & 3]};
    const char *path = choice & 64 ? "x.csv" : "x";
    const reading read = read_tensor(path, &port, data, size);

    if (read.ok)
        check_round_trips(&read);

    const pd_bytes windows = size > 0 && *data != 'P' ? as_on_windows(data, size) : (pd_bytes){0}; /* no zip */
    if (windows.data)
        check_reads_alike(&read, path, &port, windows);
    check_number_like_strtod(data, size);
    free(read.block.data);
}

/* ---- Saved results ---- */

static void write_saved(const load_report *report, FILE *out)
{
    load_saved_write(report->result, out);
}

static char *written(void (*writer)(const load_report *, FILE *), const load_result *result)
{
    load_report report = {result};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    report.met = load_objective_is_met(&(load_objective){0}, result, &report.why);
    writer(&report, out);
    fclose(out);
    require(pd_text_is_valid(text, size));
    return text;
}

static void check_reports(const load_result *result)
{
    char *text = written(load_report_text, result), *html = written(load_report_html, result);

    require(!strchr(text, '\33') && !strstr(html, "<script"));
    free(text);
    free(html);
    free(written(load_report_json, result));
}

static void fuzz_saved_result(const uint8_t *data, size_t size)
{
    static load_result first, second;
    pd_error err;

    if (!load_saved_read(as_file(data, size), &first, &err))
        return;

    char *saved = written(write_saved, &first);
    require(load_saved_read(as_file(saved, strlen(saved)), &second, &err));
    require(memcmp(first.measures->buckets, second.measures->buckets, sizeof first.measures->buckets) == 0);
    free(saved);
    if (load_result_merge(&second, &first, &err))
        require(load_result_requests(&second) == 2 * load_result_requests(&first));
    check_reports(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && *data == SAVED_RESULT)
        fuzz_saved_result(data + 1, size - 1);
    else if (size > 0)
        fuzz_tensor(*data, data + 1, size - 1);
    return 0;
}
