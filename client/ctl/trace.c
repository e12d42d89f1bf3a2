#include "client/ctl/trace.h"

#include <string.h>

#include "client/ctl/save.h"

static const char *text_at(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}

static json_object *append_event(json_object *events, const char *phase, const char *name, size_t track)
{
    json_object *event = pd_append_object(events);

    pd_put_text(event, "ph", phase);
    pd_put_text(event, "name", name);
    pd_put_count(event, "pid", 1);
    pd_put_count(event, "tid", track);
    return event;
}

static void append_label(json_object *events, const char *kind, const char *label, size_t track)
{
    pd_put_text(pd_put_object(append_event(events, "M", kind, track), "args"), "name", label);
}

static void append_track(json_object *events, json_object *batch, size_t track)
{
    json_object *steps = json_object_object_get(batch, "steps");
    double start_us = 0;
    char label[40];

    snprintf(label, sizeof label, "%s-row batch", text_at(batch, "batch"));
    append_label(events, "thread_name", label, track);
    for (size_t i = 0; i < json_object_array_length(steps); i++) {
        json_object *step = json_object_array_get_idx(steps, i);
        json_object *event = append_event(events, "X", text_at(step, "name"), track);
        const double time_us = json_object_get_double(json_object_object_get(step, "time_us"));

        pd_put_text(event, "cat", text_at(step, "op"));
        pd_put_real(event, "ts", start_us);
        pd_put_real(event, "dur", time_us);
        pd_put_shared(event, "args", step);
        start_us += time_us;
    }
}

bool pd_trace_save(const char *path, json_object *profile, pd_error *err)
{
    json_object *batches = json_object_object_get(profile, "batches");
    json_object *trace = pd_report_new(), *events = pd_put_list(trace, "traceEvents");

    pd_put_text(trace, "displayTimeUnit", "ns");
    append_label(events, "process_name", text_at(profile, "file"), 1);
    for (size_t i = 0; i < json_object_array_length(batches); i++)
        append_track(events, json_object_array_get_idx(batches, i), i + 2); /* 1 would be the main thread */

    const char *json = pd_report_json(trace);
    const bool ok = pd_save(path, json, strlen(json), err);
    json_object_put(trace);
    return ok;
}
