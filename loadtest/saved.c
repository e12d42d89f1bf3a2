#include "loadtest/saved.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/report.h"
#include "common/file.h"
#include "common/text.h"

#define FORMAT "predictload"
#define FILE_SIZE_MAX (16 * PD_MIB)
#define COUNT_MAX (UINT64_C(1) << 56) /* so that sums of counts cannot overflow */

enum { VERSION = 1, WIDTH_BITS_MAX = 56 };

typedef enum { WHOLE, REAL, FLAG, LINE } field_type;

typedef struct {
    const char *key;
    field_type type;
    size_t offset;
} field;

#define FIELD(owner, member, type)             \
    {                                          \
#member, type, offsetof(owner, member) \
    }

static const field result_fields[] = {
    FIELD(load_result, model, LINE),        FIELD(load_result, address, LINE),
    FIELD(load_result, connections, WHOLE), FIELD(load_result, threads, WHOLE),
    FIELD(load_result, in_flight, WHOLE),   FIELD(load_result, rows, WHOLE),
    FIELD(load_result, think_ns, WHOLE),    FIELD(load_result, duration_ns, WHOLE),
    FIELD(load_result, rate, REAL),         FIELD(load_result, poisson, FLAG),
    FIELD(load_result, interrupted, FLAG),  FIELD(load_result, delivered, WHOLE),
    FIELD(load_result, cpu_ns, WHOLE),      FIELD(load_result, busy_ns, WHOLE),
    FIELD(load_result, busiest, REAL),      {0},
};
static const field failure_fields[] = {FIELD(load_failures, count, WHOLE), FIELD(load_failures, example, LINE), {0}};
static const field histogram_fields[] = {
    FIELD(pd_histogram, count, WHOLE), FIELD(pd_histogram, max, WHOLE), FIELD(pd_histogram, sum, REAL), {0}};
static const field timeline_fields[] = {FIELD(load_timeline, width_bits, WHOLE), {0}};
static const field span_fields[] = {FIELD(load_span, count, WHOLE), FIELD(load_span, max_ns, WHOLE), {0}};

/* How an array of counts maps to values. The file names a bucket by its least value, so it outlives this layout. */
typedef struct {
    size_t count;
    unsigned coarse_bits;
} layout;

static const layout fine = {PD_HISTOGRAM_BUCKETS, 0}, coarse = {LOAD_COARSE_BUCKETS, LOAD_COARSE_BITS};

/* ---- Writing ---- */

static void put_field(json_object *object, const field *at, const void *value)
{
    if (at->type == WHOLE)
        pd_put_count(object, at->key, *(const uint64_t *)value);
    else if (at->type == REAL)
        pd_put_real(object, at->key, *(const double *)value);
    else if (at->type == FLAG)
        pd_put_flag(object, at->key, *(const bool *)value);
    else
        pd_put_text(object, at->key, ((const load_line *)value)->text);
}

static json_object *put_fields(json_object *object, const field fields[], const void *owner)
{
    for (; fields->key; fields++)
        put_field(object, fields, (const char *)owner + fields->offset);
    return object;
}

static void put_buckets(json_object *object, const uint64_t buckets[], layout shape)
{
    json_object *counts = pd_put_object(object, "buckets");
    char value[24];

    for (size_t i = 0; i < shape.count; i++) {
        if (!buckets[i])
            continue;
        snprintf(value, sizeof value, "%" PRIu64, pd_histogram_bucket_low(i << shape.coarse_bits));
        pd_put_count(counts, value, buckets[i]);
    }
}

static void put_failures(json_object *object, const load_failures failures[])
{
    for (load_cause cause = 0; cause < LOAD_CAUSES; cause++)
        if (failures[cause].count)
            put_fields(pd_put_object(object, load_cause_names[cause]), failure_fields, &failures[cause]);
}

static void put_measures(json_object *object, const pd_histogram measures[])
{
    for (load_measure at = 0; at < LOAD_MEASURES; at++) {
        json_object *entry = pd_put_object(object, load_measure_names[at]);
        put_buckets(put_fields(entry, histogram_fields, &measures[at]), measures[at].buckets, fine);
    }
}

static void put_timeline(json_object *object, const load_timeline *timeline)
{
    json_object *spans = pd_put_list(put_fields(object, timeline_fields, timeline), "spans");
    const load_span *end = timeline->spans + LOAD_SPANS;

    while (end > timeline->spans && end[-1].count == 0)
        end--;
    for (const load_span *span = timeline->spans; span < end; span++)
        put_buckets(put_fields(pd_append_object(spans), span_fields, span), span->buckets, coarse);
}

void load_saved_write(const load_result *result, FILE *out)
{
    json_object *object = pd_report_new();

    pd_put_text(object, "format", FORMAT);
    pd_put_count(object, "version", VERSION);
    put_fields(object, result_fields, result);
    put_failures(pd_put_object(object, "failures"), result->failures);
    put_measures(pd_put_object(object, "histograms"), result->measures);
    put_timeline(pd_put_object(object, "timeline"), &result->timeline);
    fprintf(out, "%s\n", pd_report_json(object));
    json_object_put(object);
}

/* ---- Reading ---- */

static bool fail_at(const char *key, pd_error *err)
{
    return pd_fail(err, PD_BAD_INPUT, "\"%s\" is missing or damaged", key);
}

static json_object *member(json_object *object, const char *key, json_type type)
{
    json_object *value = json_object_object_get(object, key);

    return json_object_is_type(value, type) ? value : NULL;
}

static bool read_whole(json_object *json, uint64_t *value)
{
    *value = json_object_get_uint64(json);
    return json_object_is_type(json, json_type_int) && json_object_get_int64(json) >= 0;
}

static bool read_field(json_object *json, field_type type, void *value)
{
    switch (type) {
    case WHOLE:
        return read_whole(json, value);
    case REAL:
        *(double *)value = json_object_get_double(json);
        return (json_object_is_type(json, json_type_double) || json_object_is_type(json, json_type_int)) &&
               *(double *)value >= 0 && *(double *)value < 1e100;
    case FLAG:
        *(bool *)value = json_object_get_boolean(json);
        return json_object_is_type(json, json_type_boolean);
    default:
        load_line_set(value, json ? json_object_get_string(json) : "");
        return json_object_is_type(json, json_type_string);
    }
}

static bool read_fields(json_object *object, const field fields[], void *owner, pd_error *err)
{
    for (; fields->key; fields++)
        if (!read_field(json_object_object_get(object, fields->key), fields->type, (char *)owner + fields->offset))
            return fail_at(fields->key, err);
    return true;
}

/* The counts must add up to `total`, and no value may exceed `max`. */
static bool read_buckets(json_object *object, uint64_t buckets[], layout shape, uint64_t total, uint64_t max,
                         pd_error *err)
{
    json_object *counts = member(object, "buckets", json_type_object);
    json_object_iter entry;

    if (!counts || total > COUNT_MAX)
        return fail_at("buckets", err);
    json_object_object_foreachC(counts, entry)
    {
        char *end;
        uint64_t value = strtoull(entry.key, &end, 10), count;

        if (end == entry.key || *end || value > max || !read_whole(entry.val, &count) || count > total)
            return fail_at("buckets", err);
        buckets[PD_MIN(pd_histogram_bucket(value) >> shape.coarse_bits, shape.count - 1)] += count;
        total -= count;
    }
    return total == 0 || fail_at("buckets", err);
}

static bool read_failures(json_object *object, load_failures failures[], pd_error *err)
{
    int known = 0;

    for (load_cause cause = 0; object && cause < LOAD_CAUSES; cause++) {
        json_object *entry = json_object_object_get(object, load_cause_names[cause]);
        if (entry && !read_fields(entry, failure_fields, &failures[cause], err))
            return false;
        known += entry && failures[cause].count <= COUNT_MAX;
    }
    return (object && known == json_object_object_length(object)) || fail_at("failures", err);
}

static bool read_measures(json_object *object, pd_histogram measures[], pd_error *err)
{
    for (load_measure at = 0; at < LOAD_MEASURES; at++) {
        json_object *entry = json_object_object_get(object, load_measure_names[at]);
        pd_histogram *histogram = &measures[at];

        if (!read_fields(entry, histogram_fields, histogram, err) ||
            !read_buckets(entry, histogram->buckets, fine, histogram->count, histogram->max, err)) {
            pd_error_prefix(err, "histogram \"%s\"", load_measure_names[at]);
            return false;
        }
    }
    return true;
}

static bool read_timeline(json_object *object, load_timeline *timeline, pd_error *err)
{
    json_object *spans = member(object, "spans", json_type_array);

    if (!spans || json_object_array_length(spans) > LOAD_SPANS ||
        !read_fields(object, timeline_fields, timeline, err) || timeline->width_bits > WIDTH_BITS_MAX)
        return fail_at("timeline", err);
    for (size_t i = 0; i < json_object_array_length(spans); i++) {
        json_object *entry = json_object_array_get_idx(spans, i);
        load_span *span = &timeline->spans[i];

        if (!read_fields(entry, span_fields, span, err) ||
            !read_buckets(entry, span->buckets, coarse, span->count, span->max_ns, err))
            return fail_at("timeline", err);
    }
    return true;
}

static bool read_result(json_object *object, load_result *result, pd_error *err)
{
    json_object *format = member(object, "format", json_type_string);
    uint64_t version;

    if (!format || strcmp(json_object_get_string(format), FORMAT) != 0)
        return pd_fail(err, PD_BAD_INPUT, "it is not a file that predictload --save wrote");
    if (!read_whole(json_object_object_get(object, "version"), &version))
        return fail_at("version", err);
    if (version != VERSION)
        return pd_fail(err, PD_BAD_INPUT, "its format is version %" PRIu64 ", and this predictload reads version %d",
                       version, VERSION);
    return read_fields(object, result_fields, result, err) && (result->threads > 0 || fail_at("threads", err)) &&
           read_failures(member(object, "failures", json_type_object), result->failures, err) &&
           read_measures(json_object_object_get(object, "histograms"), result->measures, err) &&
           read_timeline(json_object_object_get(object, "timeline"), &result->timeline, err);
}

/* Strictly, or the second of two files that were joined with cat would be ignored. */
static json_object *parse(pd_bytes text, pd_error *err)
{
    json_tokener *tokener = json_tokener_new();

    if (!tokener) {
        pd_fail_memory(err);
        return NULL;
    }
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);

    json_object *object = json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size + 1);
    if (!object)
        pd_fail(err, PD_BAD_INPUT, "it is not one JSON object (%s at byte %zu)",
                json_tokener_error_desc(json_tokener_get_error(tokener)), json_tokener_get_parse_end(tokener));
    json_tokener_free(tokener);
    return object;
}

bool load_saved_read(const char *path, load_result *result, pd_error *err)
{
    pd_bytes text;

    if (!pd_file_read(path, FILE_SIZE_MAX, &text, err))
        return false;
    memset(result, 0, sizeof *result);

    json_object *object = pd_text_decode(&text, err) ? parse(text, err) : NULL;
    bool ok = object && read_result(object, result, err);
    if (!ok)
        pd_error_prefix(err, "cannot read %s", path);
    json_object_put(object);
    free(text.data);
    return ok;
}
