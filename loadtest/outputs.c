#include "loadtest/outputs.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/save.h"
#include "loadtest/saved.h"

static bool check_path(const char *path, const load_options *options, pd_error *err)
{
    char folder[PATH_MAX];

    if (!path)
        return true;
    snprintf(folder, sizeof folder, "%s", path);
    if (access(access(path, F_OK) == 0 ? path : dirname(folder), W_OK) != 0)
        return pd_fail_errno(err, "cannot write %s", path);
    return options->merges ? pd_save_spares(path, options->arguments, options->argument_count, err)
                           : pd_save_spares(path, options->inputs.files, options->inputs.file_count, err);
}

bool load_outputs_check(const load_options *options, pd_error *err)
{
    if (options->html_path && options->save_path && strcmp(options->html_path, options->save_path) == 0)
        return pd_fail(err, PD_BAD_SETTING, "--html and --save name the same file");
    return check_path(options->html_path, options, err) && check_path(options->save_path, options, err);
}

static void write_saved(const load_report *report, FILE *out)
{
    load_saved_write(report->result, out);
}

static bool write_file(const char *path, void (*writer)(const load_report *, FILE *), const load_report *report,
                       pd_error *err)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return pd_fail_memory(err);
    writer(report, out);

    bool is_whole = !ferror(out);
    bool ok = ((fclose(out) == 0 && is_whole) || pd_fail_memory(err)) && pd_save(path, text, size, err);
    free(text);
    return ok;
}

bool load_outputs_write(const load_options *options, const load_report *report, pd_error *err)
{
    /* The files first, since a closed pipe on standard output ends the program. */
    bool saved = !options->save_path || write_file(options->save_path, write_saved, report, err);
    bool drawn = !options->html_path || write_file(options->html_path, load_report_html, report, err);

    (options->json ? load_report_json : load_report_text)(report, stdout);
    return ((fflush(stdout) == 0 && !ferror(stdout)) || pd_fail_errno(err, "cannot print the report")) && saved &&
           drawn;
}
